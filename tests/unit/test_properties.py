import itertools
import re

from hypothesis import given
from hypothesis import strategies as st
from support.inprocess import script
from support.strategies import NAMES, constraint, holds, layers, pbs_option, slurm_option, text

from reframe_envres.schedulers.pbs import quoting as pbs_quoting
from reframe_envres.schedulers.slurm import quoting as slurm_quoting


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
