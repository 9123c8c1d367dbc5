"""Twenty runs on one shared folder: how long they take, and what an admission costs.

The files and the code are real. The jobs and the clock are simulated, in one process.
"""

import heapq
import itertools
import random
import statistics
import tempfile
import time

from admission import POLICIES, lower_bound, workload
from measuring import report

from reframe_envres.model.allocation import Charge
from reframe_envres.policy.loading import load_policy
from reframe_envres.quota.admission import Claim
from reframe_envres.quota.folder import Folder
from reframe_envres.quota.shared import SharedAdmission
from reframe_envres.quota.sweeping import Observer

RUNS, JOBS = 20, 500
# In seconds: a run sees its turn, and ReFrame a job's end, at most so late.
LOOK, POLL = 0.75, 10


class InOneProcess(Folder):
    """A process doesn't see its own locks."""

    def is_alive(self, run):
        return True

    def _write(self, ledger):
        super()._write(ledger)
        InOneProcess.latest = ledger


class Simulation:
    def __init__(self, quotas, folder):
        self.now, self.events, self.order = 0.0, [], itertools.count()
        observer = Observer('user', 'host', 1, 'system', lambda: self.now, None)
        self.runs = [SharedAdmission(quotas, InOneProcess(folder), observer) for _ in range(RUNS)]
        self.held = {run: {} for run in self.runs}
        self.looking, self.chance = set(), random.Random(1)

    def after(self, most, action, *arguments, seconds=0):
        when = self.now + seconds + self.chance.uniform(0, most)
        heapq.heappush(self.events, (when, next(self.order), action, arguments))

    def look(self, run):
        self.looking.discard(run)
        run.look()
        for claim in [claim for claim in self.held[run] if claim.admitted]:
            job = {'scheduler': 's', 'cluster': 'c', 'user': 'user', 'system': 'system'}
            if run.begin(
                claim, job | {'script': 'job.sh', 'name': '', 'id': None, 'seconds': None}
            ):
                run.submitted(claim, str(next(self.order)))
                self.after(POLL, run.release, claim, seconds=self.held[run].pop(claim))

    def wake_those_whose_turn_it_is(self):
        """The looks that would find nothing are left out."""
        for run in self.runs:
            claims = InOneProcess.latest['runs'][run.name]['claims'].values()
            if run not in self.looking and any(entry['state'] == 'admitted' for entry in claims):
                self.looking.add(run)
                self.after(LOOK, self.look, run)

    def finish(self):
        self.wake_those_whose_turn_it_is()
        while self.events:
            self.now, _, action, arguments = heapq.heappop(self.events)
            action(*arguments)
            self.wake_those_whose_turn_it_is()
        assert not any(self.held.values())


def cost_over(used, fresh, charge):
    """Give the CPU time of a job that finds its folder idle. The two take turns."""

    def once(run):
        started, claim = time.process_time(), Claim(charge)
        run.request(claim)
        run.release(claim)
        return time.process_time() - started

    return statistics.median(once(used) / once(fresh) for _ in range(300))


def main():
    quotas, jobs = load_policy({'quotas': POLICIES['three pools']}).quotas, workload(RUNS * JOBS)
    with tempfile.TemporaryDirectory() as folder:
        simulation, small = Simulation(quotas, folder), Charge(quotas.shares[0], jobs[0][0])
        for run, (amounts, length, pick) in zip(itertools.cycle(simulation.runs), jobs):
            claim = Claim(Charge(quotas.shares[int(pick * 3)], amounts))
            simulation.held[run][claim] = length
            run.request(claim)
            simulation.now += 0.01  # Its test takes that long to prepare.
            run.look()
        started = time.process_time()
        simulation.finish()
        each = (time.process_time() - started) / len(jobs)
        growth = cost_over(simulation.runs[0], Simulation(quotas, f'{folder}/new').runs[0], small)
    bound = lower_bound(jobs, quotas.shares[0].cap)
    report(
        f'{RUNS} runs of {JOBS} jobs: makespan over the lower bound',
        simulation.now / bound,
        at_most=1.15,
    )
    report(
        f'an admission after {len(jobs):,} ended jobs, over one on a new folder',
        growth,
        at_most=1.2,
    )
    print(f'CPU time for each job, with all runs waiting: {each * 1000:.0f} ms')


if __name__ == '__main__':
    main()
