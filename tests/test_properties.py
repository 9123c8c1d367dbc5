import itertools
import re
import shlex

from hypothesis import given, settings
from hypothesis import strategies as st
from support.inprocess import script
from support.slurm import FEATURES

from reframe_envres.dialects.pbs import quoting as pbs_quoting
from reframe_envres.dialects.slurm import quoting as slurm_quoting

NAMES = sorted(set().union(*FEATURES.values()))
feature = st.sampled_from(NAMES)


def chain(operand):
    tail = st.lists(st.tuples(st.sampled_from('&|'), operand).map(''.join), max_size=2)
    return st.tuples(operand, tail.map(''.join)).map(''.join)


constraint = chain(feature | chain(feature).map('({})'.format))
# A value that brings its own quotes or escapes is read as such, so these start with a space.
text = st.text(' "\'\\#$,=;&|aé-', max_size=8).map(lambda tail: f'v {tail}')


def one_of(*templates, values):
    return st.builds(str.format, st.sampled_from(templates), values)


def pick(words):
    return st.sampled_from(words.split())


slurm_option = st.one_of(
    one_of('-C {}', '--constraint={}', values=constraint),
    one_of('--gres={}', values=pick('gpu:1 gpu:a100:2 nvme:1 gpu:3,nvme:2 none')),
    one_of('--gpus-per-node={}', values=pick('1 a100:2')),
    one_of('--mem={}', '--mem-per-cpu={}', values=pick('100 1G 1.5Gi 2gb')),
    one_of('-t {}', '--time={}', values=pick('5 90m 1-00:00:00')),
    one_of('-p{}', '--partition {}', values=pick('main small')),
    one_of('-L {}', values=pick('matlab:1 matlab:2,ansys:1 ansys')),
    one_of('-x {}', values=pick('n1 n[2-3]')),
    one_of('--export={}', values=pick('ALL NONE A=1 A=2,B=1')),
    pick('--exclusive --oversubscribe'),
)
pbs_option = st.one_of(
    one_of('{}', '-l {}', '-l select=2:{}', values=pick('mem=1gb mem=1.5Gi ncpus=4 ngpus=1')),
    one_of('-l select={}', values=pick('1:ncpus=2+2:ncpus=4 3')),
    one_of('-l place={}', values=pick('pack excl scatter:shared')),
    one_of('-l walltime={}', values=pick('600 90m')),
    one_of('-v {}', '-W {}', values=pick('A=1 A=2,B=1')),
    one_of('-q {}', values=pick('a b')),
)


def layers(option):
    options = st.lists(option, max_size=4)
    return st.fixed_dictionaries({'access': options, 'job_options': options, 'cli': options})


def holds(expression, features):
    """Slurm's reading, written apart from ours: left to right, one level of parentheses."""
    assert not re.search(r'\([^)]*\(', expression)
    value, operator = True, '&'
    for token in re.findall(r'\([^)]*\)|[&|]|\w+', expression):
        if token in '&|':
            operator = token
        else:
            operand = holds(token[1:-1], features) if token[0] == '(' else token in features
            value = value or operand if operator == '|' else value and operand
    return value


def last_value(outcome):
    return re.split('[= ]', outcome.lines[-1], maxsplit=1)[1]


@given(layers(slurm_option))
def test_merging_a_merged_slurm_header_changes_nothing(case):
    merged = script(**case).lines
    again = script(job_options=merged)
    assert (again.lines, again.warnings) == (merged, [])


@given(layers(pbs_option))
def test_merging_a_merged_pbs_header_changes_nothing(case):
    merged = script(scheduler='pbs', **case).lines
    assert script(scheduler='pbs', job_options=merged).lines == merged


@given(text, st.sampled_from(['{v}', '"{v}"', "'{v}'"]))
def test_a_slurm_value_parses_back_to_itself(value, slot):
    (line,) = script(templates={'r': [f'--comment={slot}']}, environment={'r': {'v': value}}).lines
    assert [word.text for word in slurm_quoting.split(line)] == [f'--comment={value}']


@given(text, st.sampled_from(['{v}', '"{v}"', "'{v}'"]))
def test_a_pbs_value_parses_back_to_itself(value, slot):
    outcome = script(
        scheduler='pbs', templates={'r': [f'-A {slot}']}, environment={'r': {'v': value}}
    )
    assert [word.text for word in pbs_quoting.split(outcome.lines[-1])] == ['-A', value]


@given(st.lists(constraint, min_size=3, max_size=3))
def test_a_merged_constraint_selects_the_nodes_that_every_layer_allows(given):
    merged = last_value(
        script(
            access=[f'-C {given[0]}'],
            templates={'r': ['-C {c}']},
            environment={'r': {'c': given[1]}},
            job_options=[f'-C {given[2]}'],
        )
    )
    for size in range(len(NAMES) + 1):
        for node in itertools.combinations(NAMES, size):
            assert holds(merged, node) == all(holds(layer, node) for layer in given)


@settings(max_examples=60)
@given(layers(slurm_option), st.booleans(), text)
def test_sbatch_accepts_a_merged_header_and_reads_it_as_we_do(slurm, case, in_submit, comment):
    outcome = script(
        templates={'note': ['--comment={v}']},
        environment={'note': {'v': comment}},
        access_in_submit=in_submit,
        **case,
    )
    arguments = [word for argument in outcome.arguments for word in shlex.split(argument)]
    job = slurm.hold(outcome.header, arguments)

    written = [line for line in outcome.lines if not line.startswith('--comment')]
    ours = {}
    for line in written + outcome.arguments:
        name, value = re.fullmatch(r"(--[\w-]+|-\w)[= ]?'?(.*?)'?", line).groups()
        short = {'-C': '--constraint', '-p': '--partition', '-L': '--licenses'}
        assert ours.setdefault(short.get(name, name), value) == value
    assert job['Comment'] == comment
    assert job['Features'] == ours.get('--constraint', '(null)')
    assert job['Partition'] == ours.get('--partition', 'main')
    assert job['Licenses'] == ours.get('--licenses', '(null)')
    assert ('MinMemoryNode' in job) == ('--mem' in ours)
    wanted = ours.get('--gres', '').replace('none', '').split(',')
    wanted += [f'gpu:{ours["--gpus-per-node"]}'] if '--gpus-per-node' in ours else []
    got = re.sub('gres[:/]', '', job.get('TresPerNode', '')).split(',')
    assert sorted(filter(None, got)) == sorted(filter(None, wanted))


@settings(max_examples=25)
@given(st.lists(constraint, min_size=2, max_size=2))
def test_slurm_allows_a_merged_constraint_the_nodes_that_every_layer_allows(slurm, given):
    header = script(access=[f'-C {given[0]}'], job_options=[f'-C {given[1]}']).header
    for node, features in FEATURES.items():
        assert slurm.could_run(header, node) == all(holds(layer, features) for layer in given)
