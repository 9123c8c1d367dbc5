"""Random headers, as qsub reads them."""

import shlex

from hypothesis import given, settings
from hypothesis import strategies as st
from support.inprocess import script
from support.strategies import layers, pbs_option, text


@settings(max_examples=60)
@given(layers(pbs_option), st.booleans(), text)
def test_qsub_accepts_a_merged_header_and_reads_it_as_we_do(pbs, case, in_submit, account):
    outcome = script(
        scheduler='pbs',
        templates={'account': ['-A {v}']},
        environment={'account': {'v': account}},
        access_in_submit=in_submit,
        **case,
    )
    assert not outcome.error
    arguments = [word for argument in outcome.arguments for word in shlex.split(argument)]
    job = pbs.hold(outcome.header, arguments)

    ours = {directive.name: directive.value for directive in outcome.resolution.directives}
    asked, total = job['Resource_List'], outcome.resolution.allocation.least
    assert job['Account_Name'] == account
    assert job['queue'] == ours.get('-q', 'workq')
    assert asked['select'] == ours['-l select']
    assert asked['place'] == ours.get('-l place', 'free')
    nodes = 1 if 'pack' in asked['place'] else asked['nodect']
    assert (nodes, asked['ncpus']) == (total.nodes, total.cpus)
    assert asked.get('ngpus', 0) == total.gpus
