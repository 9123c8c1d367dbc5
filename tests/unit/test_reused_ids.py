"""A job is never judged, counted or cancelled as another one that has the same id."""

import subprocess
import time
from types import SimpleNamespace

import pytest
from support.inprocess import script

from reframe_envres.model.resources import MEMORY
from reframe_envres.quota.ledger import Liveness
from reframe_envres.quota.lookup import JobFinder
from reframe_envres.schedulers.local import LocalControl
from reframe_envres.schedulers.pbs.commands import by_own_id
from reframe_envres.schedulers.slurm.control import SlurmControl
from reframe_envres.schedulers.status import Ending, JobRef

YEAR = 365 * 86400
CONFIG = 'TaskPlugin = task/cgroup\nConstrainRAMSpace = yes\n'


def slurm_with(*jobs):
    """Each job in these made-up accounts has an id, an age, a node and the state of its step."""

    def row(fields, job_id, age, node, state):
        when = str(int(time.time()) - age)
        known = {'JobID': job_id, 'Submit': when, 'Start': when, 'End': when, 'State': state}
        known |= {'JobIDRaw': '7' + '.0' * ('.' in job_id), 'NodeList': node, 'TotalCPU': '00:01'}
        return '|'.join(known.get(name, '') for name in fields) + '\n'

    def run(program, *options, **variables):
        if program != 'sacct':
            return CONFIG if program == 'scontrol' else ''
        fields = options[options.index('-o') + 1].split(',')
        return ''.join(row(fields, own + step, *rest) for own, *rest in jobs for step in ('', '.0'))

    commands = SimpleNamespace(run=run)
    return SlurmControl(SimpleNamespace(environment={}, within=lambda _: commands))


def what_we_make_of(control, is_array=False):
    job, resolution, ending = JobRef('7', is_array), script().resolution, Ending('COMPLETED', None)
    account = control.accounting([job]).get('7')
    return (
        bool(control.killed_step(job, ending, resolution)),
        bool(control.confirms_kill(job, MEMORY, ending)),
        [node for part in account.parts for node in part.nodes] if account else [],
    )


@pytest.mark.parametrize(
    ('earlier', 'age', 'ours'),
    [
        ('7_0', YEAR, '7'),
        ('7_0', 30, '7'),
        ('7+1', 30, '7'),
        ('7+1', 30, '7_0'),
        ('7_1', YEAR, '7_0'),
        ('7', 30, '7_0'),
    ],
)
def test_an_earlier_job_in_slurms_accounts_is_not_ours(earlier, age, ours):
    control = slurm_with((earlier, age, 'old', 'OUT_OF_MEMORY'), (ours, 0, 'new', 'COMPLETED'))
    assert what_we_make_of(control, '_' in ours) == (False, False, ['new'])


@pytest.mark.parametrize(('earlier', 'age'), [('7', YEAR), ('7_0', 30)])
def test_nor_is_it_while_the_accounts_lack_ours(earlier, age):
    control = slurm_with((earlier, age, 'old', 'OUT_OF_MEMORY'))
    assert what_we_make_of(control) == (False, False, [])


def test_all_our_tasks_count_though_one_was_requeued_and_the_controllers_clock_is_slow():
    control = slurm_with(('7_0', 200, 'n1', 'OUT_OF_MEMORY'), ('7_1', 100, 'n2', 'COMPLETED'))
    assert what_we_make_of(control, is_array=True) == (True, True, ['n1', 'n2'])


def test_two_pbs_servers_may_each_have_a_job_of_one_number():
    jobs = [JobRef('7.east'), JobRef('7.west'), JobRef('8.east')]
    listed = {'7.west': 'west', '8.east.example.org': 'respelt'}
    assert by_own_id(listed, jobs) == {'7.west': 'west', '8.east': 'respelt'}


def test_a_process_that_has_the_id_of_a_dead_runs_job_holds_no_quota(tmp_path):
    finder = JobFinder(lambda name: LocalControl())
    with subprocess.Popen(('sleep', '600'), cwd=tmp_path, start_new_session=True) as process:
        jobs = [
            {'id': str(process.pid), 'name': '', 'script': f'{folder}/job.sh'}
            for folder in (tmp_path, '/elsewhere')
        ]
        found = finder.of('local', jobs, set())
        process.kill()
    assert [result.liveness for result in found] == [Liveness.LIVES, Liveness.ENDED]
