import pytest
from ClusterShell.NodeSet import NodeSet
from hypothesis import given
from hypothesis import strategies as st

from reframe_envres.schedulers.hosts import expand, fold

NUMBERS = st.sampled_from(['', '1', '2', '3', '9', '10', '02', '03', '100'])
NAMES = st.builds('{}{}{}{}'.format, st.sampled_from('ab'), NUMBERS, st.sampled_from('n-'), NUMBERS)


@pytest.mark.parametrize(
    ('text', 'names'),
    [
        ('n[9-10],gpu7', ('gpu7', 'n9', 'n10')),
        ('n[08-10]', ('n08', 'n09', 'n10')),
        ('r[1-2]n[1,3]', ('r1n1', 'r1n3', 'r2n1', 'r2n3')),
        ('a b', ('a', 'b')),
        ('n[2-1]', ()),
        ('n[1-', ()),
        ('./nodes.txt', ()),
    ],
)
def test_a_list_is_expanded_in_natural_order(text, names):
    assert expand(text) == names


@given(st.sets(NAMES, min_size=1, max_size=30))
def test_a_folded_list_has_the_same_names_for_us_and_for_clustershell(names):
    assert set(expand(fold(names))) == set(NodeSet(fold(names))) == names


def test_neighbours_become_a_range():
    assert fold(['n3', 'n1', 'n2', 'n5', 'login']) == 'login,n[1-3,5]'
