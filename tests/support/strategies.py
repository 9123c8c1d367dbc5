"""Random options, as sites write them."""

import re

from hypothesis import strategies as st

from .slurm import FEATURES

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
    one_of('-v {}', values=pick('A=1 A=2,B=1')),
    one_of('-W {}', values=pick('umask=022 umask=077,group_list=pbsuser')),
    one_of('-q {}', values=pick('workq chunkdef')),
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
