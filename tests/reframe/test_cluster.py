"""The commands and a dry run, against snapshots. Every release must open those in snapshots/."""

import json

import jsonschema
import pytest
from support.clusters import SNAPSHOTS, stored
from support.inprocess import site_of
from support.suites import plain

LONG = plain(Long={'time_limit': '2h'})
SLURM = str(SNAPSHOTS / 'v1-slurm.json')


def partitions(**access):
    config = site_of()
    config['systems'][0]['partitions'] = [
        site_of(access=[option], name=name)['systems'][0]['partitions'][0]
        for name, option in access.items()
    ]
    return config


def test_a_dry_run_explain_and_lint_say_the_same_and_name_another_partition(site):
    config = partitions(small='-p small', tight='-p ptight', normal='-p main')
    site.configure(config=config, policy={'rules': [{'cluster': SLURM}]})
    site.checks(LONG)
    said = "Slurm's partition 'small' allows 30m (MaxTime). site:normal would take it."
    run = site.reframe('--dry-run')
    assert sorted(run.results.values()) == ['fail', 'fail', 'pass']
    for done in (
        run,
        site.tool('explain', '-c', 'checks.py'),
        site.tool('lint', '-c', 'checks.py'),
    ):
        assert (done.status, done.output.count(said)) == (1, 1)


def test_lint_tells_partitions_apart_by_their_names_and_minds_no_minimum(site):
    site.configure(config=partitions(a='-p main', b='-p pacct', c='-p small', d='--qos=minq'))
    assert site.tool('lint', '--strict').status == 0
    findings = site.tool('lint', f'--cluster={SLURM}', '--format=json').json['findings']
    assert [(found['code'], found['where']) for found in findings] == [
        ('cannot-run', ['site:b+env'])
    ]


def test_explain_shows_a_range_as_a_range(site):
    site.configure(access=['-n16', '--gres=gpu:2', '--mem-per-cpu=1G'])
    output = site.tool('explain', f'--cluster={SLURM}').output
    assert 'allocation: 1 to 4 nodes, 16 CPUs, 2 to 8 GPUs, 16 GiB of memory' in output
    assert 'memory: 4 GiB to 16 GiB reserved per node' in output
    site.configure(access=['--exclusive', '--mem-per-cpu=256M'], processor={'arch': 'zen3'})
    assert 'memory: 256 MiB or more reserved per node' in site.tool('explain').output


def test_a_snapshot_is_found_beside_the_policy_however_it_was_saved(site):
    site.write('site/policy.yaml', 'rules: [{cluster: daint.json}]')
    text = json.dumps(stored('slurm'), indent=1).replace('\n', '\r\n')
    (site.folder / 'site/daint.json').write_bytes(text.encode('utf-8-sig'))
    site.configure(policy='site/policy.yaml', access=['--mem=1T'])
    assert 'cannot-run' in site.tool('lint').output


def damaged(change):
    snapshot = stored('slurm')
    change(snapshot)
    return json.dumps(snapshot)


@pytest.mark.parametrize(
    ('text', 'words'),
    [
        (None, 'cannot be read: No such file'),
        ('', 'is cut short, empty or not JSON'),
        ('{"version": 1}', 'is not a snapshot'),
        (damaged(lambda s: s.update(version=2)), 'is of version 2'),
        (damaged(lambda s: s['slurm']['nodes'][1].update(cpus='8')), '$.slurm.nodes[1].cpus'),
    ],
    ids=['absent', 'empty', 'foreign', 'newer', 'damaged'],
)
def test_a_broken_snapshot(site, text, words):
    if text is not None:
        site.write('daint.json', text)
    site.configure(policy=str(site.write('policy.yaml', 'rules:\n  - cluster: daint.json')))
    site.checks(LONG)
    for done in (site.reframe('--dry-run'), site.tool('lint')):
        assert (done.status, words in done.output) == (1, True)
        assert 'policy.yaml:2' in done.output
    done = site.tool('explain', '--cluster=daint.json')
    assert (done.status, words in done.complaints) == (2, True)


@pytest.mark.parametrize('kind', ['slurm', 'pbs'])
def test_the_schema_is_packaged(site, kind):
    jsonschema.validate(stored(kind), site.tool('schema', 'snapshot', files=()).json)


@pytest.mark.parametrize('cluster', ['live', str(SNAPSHOTS / 'v1-pbs.json')])
def test_a_cluster_that_cannot_be_had_is_one_warning(site, cluster):
    site.program('scontrol', 'echo >>"$HOME/asked"; echo cannot contact >&2; exit 1')
    site.configure(config=partitions(a='-p a', b='-p b'), policy={'rules': [{'cluster': cluster}]})
    site.checks(plain(T={'i': range(3)}))
    assert site.reframe('--dry-run').passed().output.count('WARNING') == 1
    assert cluster != 'live' or (site.folder / 'asked').read_text() == '\n'


@pytest.mark.parametrize(
    ('arguments', 'hostname', 'is_asked'),
    [
        (['lint'], '.*', False),
        (['explain', '--write=headers.json'], '.*', False),
        (['lint', '--system=site'], '.*', True),
        (['lint'], 'neither-this', True),
    ],
)
def test_a_host_of_one_system_does_not_answer_for_another(site, arguments, hostname, is_asked):
    site.program('scontrol', 'touch "$HOME/asked"; exit 1')
    policy = {'rules': [{'partitions': ['site'], 'cluster': 'live'}]}
    config = site_of(access=['-p main'])
    (far,) = config['systems']
    far['hostnames'] = ['no-such-host']
    config['systems'].append({**far, 'name': 'near', 'hostnames': [hostname]})
    site.configure(config=config, policy=policy)
    done = site.tool(*arguments)
    assert done.status == 0
    assert (site.folder / 'asked').exists() == is_asked
    if arguments == ['lint']:
        assert ('this host belongs to the system near' in done.output) != is_asked


def test_without_a_cluster_nothing_is_asked_before_submission(site):
    site.program('scontrol', 'touch "$HOME/asked"')
    site.configure(policy={'rules': [{'cluster': 'live'}, {'cluster': None}]})
    site.checks(LONG)
    site.reframe('--dry-run').passed()
    assert not (site.folder / 'asked').exists()


def test_only_a_code_that_refuses_a_job_can_skip_it(site):
    site.configure(policy={'diagnostics': {'cannot-run': 'skip', 'clamped': 'skip'}})
    (found,) = site.tool('lint', '--format=json').json['findings']
    assert (found['subject'], 'refuses no job' in found['message']) == ('diagnostics.clamped', True)
