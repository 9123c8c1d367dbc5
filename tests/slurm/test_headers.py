"""Random headers, as sbatch reads them."""

import re
import shlex

from hypothesis import given, settings
from hypothesis import strategies as st
from support.inprocess import script
from support.slurm import FEATURES
from support.strategies import constraint, holds, layers, slurm_option, text


def options_in(lines):
    options, short = {}, {'-C': '--constraint', '-p': '--partition', '-L': '--licenses'}
    for line in lines:
        name, value = re.fullmatch(r"(--[\w-]+|-\w)[= ]?'?(.*?)'?", line).groups()
        assert options.setdefault(short.get(name, name), value) == value
    return options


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
    ours = options_in(written) | options_in(outcome.arguments)  # The command line wins.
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
