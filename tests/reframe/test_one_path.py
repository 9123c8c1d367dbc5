"""A run, `explain` and `lint` say the same of a job."""

import itertools
import json
import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support.effort import tries
from support.inprocess import site_of
from support.runs import WITH_CHECKS, Site
from support.strategies import pbs_option, pick, slurm_option
from support.suites import plain, suite

PLAIN_TEST = plain(T={})
LEVELS = ('error', 'skip', 'warning')
# A dry run prints no charge, so the site file has it note each resolution.
TEMPLATES = {
    'slurm': {
        'queue': ['--partition={name}'],
        'memory': ['--mem={size}'],
        'gpu': ['--gres=gpu:{n}'],
        'feature': ['-C {name}'],
        'image': ['--uenv={name}'],
    },
    'pbs': {'queue': ['-q {name}'], 'memory': ['mem={size}'], 'gpu': ['-l ngpus={n}']},
    'local': {'memory': []},
}
BINDINGS = {
    'queue': st.fixed_dictionaries({'name': pick('a b')}),
    'memory': st.dictionaries(
        pick('size size max'), pick('1Gi 3G 9Gi lots 50% proportional'), max_size=2
    ),
    'gpu': st.fixed_dictionaries({'n': st.sampled_from([1, 4, None, 'all', '{node.gpus}'])}),
    'image': st.fixed_dictionaries({'name': pick('x y')}),
    'feature': st.fixed_dictionaries({'name': pick('a b')}),
}
ACCESS = {
    'slurm': slurm_option | pick('--exclusive -Ca -Cb --gres=gpu:1'),
    'pbs': pbs_option,
    'local': st.just('ignored'),
}


@st.composite
def kinds_of_partition(draw):
    scheduler = draw(pick('slurm slurm pbs local'))
    offered = st.sets(st.sampled_from(sorted(TEMPLATES[scheduler])), min_size=1)
    return {
        'scheduler': scheduler,
        'access': draw(st.lists(ACCESS[scheduler], max_size=3)),
        'access_in_submit': draw(st.booleans()),
        'templates': {name: TEMPLATES[scheduler][name] for name in sorted(draw(offered))},
    }


@st.composite
def sites(draw):
    """Each kind of partition comes with three queues, and with unlike nodes or times."""
    environs = {
        f'e{index}': draw(st.fixed_dictionaries({}, optional=BINDINGS)) for index in range(3)
    }
    partitions = []
    for kind, queue in itertools.product(
        draw(st.lists(kinds_of_partition(), min_size=3, max_size=3)), 'abc'
    ):
        option = {'slurm': [f'--partition={queue}'], 'pbs': [f'-q {queue}'], 'local': []}
        gpus = draw(st.sampled_from([4, 4, 4, 8]))
        entry = site_of(
            **{**kind, 'access': option[kind['scheduler']] + kind['access']},
            name=f'p{len(partitions)}',
            environs=list(environs),
            processor={'num_cpus': draw(st.sampled_from([8, 8, 8, 64]))},
            devices=[{'type': 'gpu', 'num_devices': gpus}],
            time_limit=draw(pick('10m 10m 10m 2h')),
            features=[draw(pick('cpu cpu fat'))],
        )
        partitions += entry['systems'][0]['partitions']
    rule = {
        'portable': draw(st.booleans()),
        'limits': {'memory_per_node': '8Gi', 'time': '1h'},
        'over_limit': draw(pick('error clamp skip')),
        'defaults': draw(st.sampled_from([{}, {'memory': {'size': '2Gi'}}])),
    }
    policy = {
        'rules': [
            rule,
            {'partitions': ['*:p[15]'], 'limits': {'gpus_per_node': 1}},
            {'features': 'fat', 'node': {'memory': '12Gi'}, 'memory_per': 'cpu'},
            {'environs': 'e2', 'overrides': {'time': {'limit': draw(pick('5m 3h'))}}},
        ],
        'quotas': {'capacity': {'gpus': 16, 'cpus': 32, 'memory': '64Gi'}},
    }
    return draw(st.permutations(partitions)), environs, policy


def configure(site, partitions, environs, policy=None, head=''):
    config = {
        'systems': [{'name': 'site', 'hostnames': ['.*'], 'partitions': partitions}],
        'environments': [{'name': name, 'resources': bound} for name, bound in environs.items()],
    }
    site.configure(f'{head}\nreframe_envres.enable({policy!r})', config=config)


def less_its_name(header):
    return header and [line for line in header if not re.search('--job-name=|#PBS -N ', line)]


def explained(site, *arguments):
    groups = site.tool('explain', '--format=json', *arguments).json['groups']
    return {
        (case['partition'], case['environ']): (
            less_its_name(case['header']) or None,
            group['quota'],
            group['diagnostics'],
        )
        for group in groups
        for case in group['cases']
    }


def dry_run(site):
    run = site.reframe('--dry-run', NOTES=str(site.folder / 'notes'))
    found = {}
    for partition, environ, quota, findings in map(json.loads, (site.folder / 'notes').open()):
        script = site.folder / 'stage' / partition.replace(':', '/') / environ / 'T/rfm_job.sh'
        header = [line for line in script.read_text().splitlines()[1:] if line.startswith('#')]
        found[partition, environ] = less_its_name(header) or None, quota, findings
        # A refused job tells only why it is refused.
        by_level = ([f['code'] for f in findings if f['level'] == level] for level in LEVELS)
        assert all(code in run.output for code in next(filter(None, by_level), []))
    return found


@settings(max_examples=tries(8), phases=[Phase.generate])
@given(sites())
def test_on_a_random_site_the_commands_agree_with_a_dry_run(drawn):
    partitions, environs, policy = drawn
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder))
        site.checks(PLAIN_TEST)
        configure(site, partitions, environs, policy, suite('site_notes_resolutions'))
        truth = dry_run(site)
        assert len(truth) == len(partitions) * len(environs)

        linted = site.tool('lint', '--format=json').json
        for code, subject in {(f['code'], f['subject']) for *_, own in truth.values() for f in own}:
            times = sum(
                (f['code'], f['subject']) == (code, subject)
                for *_, own in truth.values()
                for f in own
            )
            same = (f for f in linted['findings'] if (f['code'], f['subject']) == (code, subject))
            assert sum(finding['count'] for finding in same) == times, (code, subject)

        configure(site, partitions[::-1], environs, policy)
        assert explained(site) == truth
        assert explained(site, '-c', 'checks.py') == truth
        configure(
            site, partitions[::-1], environs, policy, suite('site_notes_resolutions')
        )  # This gives the same line numbers.
        assert site.tool('lint', '--format=json').json == linted


def partition(name, **more):
    return site_of(name=name, **more)['systems'][0]['partitions'][0]


@pytest.mark.parametrize(
    ('scheduler', 'option'),
    [('slurm', '--partition={}'), ('slurm', '-A {}'), ('slurm', '--qos={}'), ('pbs', '-q {}')],
)
def test_lint_finds_a_conflict_that_depends_on_a_name_in_any_order(site, scheduler, option):
    kind = {'scheduler': scheduler, 'templates': {'queue': [option.format('{name}')]}}
    for order in ('abc', 'bac', 'cba'):
        partitions = [partition(name, access=[option.format(name)], **kind) for name in order]
        configure(site, partitions, {'env': {'queue': {'name': 'a'}}})
        (found,) = site.tool('lint', '--format=json').json['findings']
        assert (found['code'], found['where']) == ('layer-conflict', ['site:b+env', 'site:c+env'])


def test_lint_minds_a_backend_that_treats_one_queue_apart(site):
    head = """
from reframe.core.schedulers.slurm import SlurmJobScheduler as Slurm
emit = Slurm.emit_preamble
Slurm.emit_preamble = lambda s, job: emit(s, job) + ['#SBATCH -c9'] * ('-p b' in job.sched_access)
"""
    partitions = [partition(name, access=[f'-p {name}']) for name in 'abc']
    configure(site, partitions, {'env': {}}, {'rules': [{'limits': {'cpus_per_node': 2}}]}, head)
    (found,) = site.tool('lint', '--format=json').json['findings']
    assert (found['code'], found['where']) == ('over-limit', ['site:b+env'])


@pytest.mark.parametrize('detected', [False, True])
def test_the_charge_counts_the_nodes_devices_with_and_without_tests(site, detected):
    facts = {'processor': {'num_cpus': 8}, 'devices': [{'type': 'gpu', 'num_devices': 4}]}
    for name, value in facts.items() if detected else ():
        site.write(f'.reframe/topology/site-part/{name}.json', json.dumps(value))
    own = partition('part', access=['--exclusive', '--gres=gpu:1'], **({} if detected else facts))
    configure(site, [own], {'env': {}}, {'quotas': {'capacity': {'gpus': 16, 'cpus': 64}}})
    site.checks(PLAIN_TEST)
    for arguments in ((), ('-c', 'checks.py')):
        ((_, quota, _),) = explained(site, *arguments).values()
        assert quota['charge'] == {'cpus': 8, 'gpus': 4}


@pytest.mark.parametrize(
    ('change', 'is_recognised'),
    [
        ('site_new_schedulers', True),
        ('site_own_prepare', True),
        ('site_new_job_schedulers', False),
        ('site_copies_jobs', False),
        ('site_other_backend', False),
    ],
)
def test_a_job_is_merged_or_gets_stocks_header_and_a_warning(site, change, is_recognised):
    own = partition('part', access=['--gres=nvme:1'], templates={'gpu': ['--gres=gpu:{n}']})
    configure(site, [own], {'env': {'gpu': {'n': 2}}}, head=suite(change))
    site.checks(PLAIN_TEST)
    stock = site.reframe('--dry-run', REFRAME_ENVRES='off').passed().file('T')
    run = site.reframe('--dry-run').passed()
    assert '--gres=nvme:1\n#SBATCH --gres=gpu:2\n' in stock
    merged = stock.replace('nvme:1\n#SBATCH --gres=', 'nvme:1,')
    assert run.file('T') == (merged if is_recognised else stock)
    assert ('WARNING: unrecognised-job: T on site:part+env' in run.output) != is_recognised
    assert ('unrecognised-job' in site.tool('lint', files=WITH_CHECKS).output) != is_recognised


@pytest.mark.parametrize(
    ('scheduler', 'option'), [('slurm', '--partition={}'), ('slurm', '-A {}'), ('pbs', '-q {}')]
)
def test_lint_tells_environments_apart_where_their_names_matter(site, scheduler, option):
    kind = {'scheduler': scheduler, 'templates': {'queue': [option.format('{name}')]}}
    environs = {f'e{name}': {'queue': {'name': name}} for name in 'abc'}
    own = partition('own', access=[option.format('a')], environs=list(environs), **kind)
    configure(site, [partition('free', environs=list(environs), **kind), own], environs)
    (found,) = site.tool('lint', '--format=json').json['findings']
    assert (found['code'], found['where']) == ('layer-conflict', ['site:own+eb', 'site:own+ec'])


def test_lint_places_a_finding_in_each_of_equal_environments(site):
    environs = {name: {'memory': {'size': 'lots'}} for name in ('one', 'two')}
    own = partition('part', environs=list(environs), templates={'memory': ['--mem={size}']})
    configure(site, [own], environs)
    findings = site.tool('lint', '--format=json').json['findings']
    assert [where for f in findings for where in f['where']] == ['site:part+one', 'site:part+two']
