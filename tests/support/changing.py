"""Run one suite with and without the plugin on a real scheduler, while its cluster changes.

Each event is applied at a seeded moment and taken back some seconds later. It keeps the jobs of
some kinds from starting meanwhile, and no job is ever refused because of it.
"""

import os
import random
import re
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from .suites import suite

JOBS = int(os.environ.get('CHANGING_JOBS', 24))
SEED = int(os.environ.get('CHANGING_SEED', 1))
GIVE_UP = 5  # This is in seconds.
SLOW = 2  # A slow query takes this many seconds.
# A scheduler takes a moment to follow a change, and we take one between our reading and our
# cancellation.
LAG = 2 + 2 * SLOW

# Our commands run in /, and ReFrame's don't. Its own may be slow, but it aborts if they fail.
SHIM = """
[ -e {flags}/slow ] && sleep {slow}
if [ "$PWD" = / ]; then
    [ -e {flags}/failing ] && echo 'cannot reach the scheduler' >&2 && exit 1
    echo "$(date +%s) {name} $*" >>"$HOME/ours"
fi
PATH=${{PATH#*:}} exec {name} "$@"
"""


@dataclass
class Event:
    apply: Callable[[], object]
    undo: Callable[[], object] = lambda: None
    blocks: tuple[str, ...] = ()  # It keeps these kinds of job from starting.
    windows: list[tuple[float, float]] = field(default_factory=list)


@dataclass
class Scenario:
    kinds: dict[str, list]  # Each has job options, and pairs for its test's attributes.
    impossible: dict[str, list]  # These kinds of job never start.
    events: dict[str, Event]
    queries: tuple[str, ...]  # These are the scheduler's commands.
    changes: tuple[str, ...]  # These commands change a job.
    flags: Path  # This is a folder.

    def __post_init__(self):
        for name in ('slow', 'failing'):
            flag = self.flags / name
            self.events[f'{name} queries'] = Event(flag.touch, flag.unlink)

    def prepare(self, site, kinds, **settings):
        rng = random.Random(SEED)
        names = [*kinds, *rng.choices(list(self.kinds), k=JOBS - len(kinds))]
        rng.shuffle(names)
        manners = rng.choices(['passes', 'skips', 'xfails'], [8, 1, 1], k=JOBS)
        cases = [f'{name}-{n}-{manners[n]}' for n, name in enumerate(names)]
        site.configure(max_jobs=12, **settings)
        site.checks(suite('traced', KINDS=kinds, CASES=cases))
        site.write('ours', '')
        for name in (*self.queries, *self.changes):
            site.program(name, SHIM.format(flags=self.flags, slow=SLOW, name=name))

    def play(self, *runs):
        """Each run is a site with its variables. Give their results."""
        done = threading.Event()

        def repeat(name, event):
            rng = random.Random(f'{SEED} {name}')
            pause = rng.uniform(0, 12)
            while not done.wait(pause):
                event.apply()
                applied_at = time.time()
                done.wait(rng.uniform(4, 30) if event.blocks else rng.uniform(4, 10))
                event.windows.append((applied_at, time.time()))
                event.undo()
                pause = rng.uniform(20, 60)

        def run(site, variables):
            return site.finish(site.start_reframe('-r', **variables), timeout=240 + 10 * JOBS)

        with ThreadPoolExecutor(len(self.events) + len(runs)) as pool:
            players = [pool.submit(repeat, *item) for item in self.events.items()]
            try:
                results = list(pool.map(run, *zip(*runs, strict=True)))
            finally:
                done.set()
            for player in players:
                player.result()
        print('events:', {name: len(event.windows) for name, event in self.events.items()})
        return results

    def blocked(self, kind):
        return [
            span for event in self.events.values() if kind in event.blocks for span in event.windows
        ]

    def our_changes(self, site):
        calls = [line.split() for line in (site.folder / 'ours').read_text().splitlines()]
        assert calls  # Otherwise the shims have missed our commands.
        return [call for call in calls if call[1] in self.changes or 'update' in call]

    def assert_no_harm_without_a_policy(self, stock_site, our_site, **settings):
        for site in (stock_site, our_site):
            self.prepare(site, self.kinds, **settings)
        stock, ours = self.play((stock_site, {'REFRAME_ENVRES': 'off'}), (our_site, {}))
        hooks = [
            sorted((s.folder / 'hooks').read_text().splitlines()) for s in (stock_site, our_site)
        ]
        print('stock:', dict(Counter(stock.results.values())), f'{len(hooks[0])} hooks')
        print('ours:', dict(Counter(ours.results.values())), f'{len(hooks[1])} hooks')
        print('lines that a job cannot start:', len(re.findall('(?i)it cannot start', ours.output)))
        assert 'fail' not in stock.results.values(), stock.output
        assert ours.results == stock.results, ours.output
        assert hooks[1] == hooks[0]
        assert self.our_changes(our_site) == []
        assert set(re.findall(r'WARNING: ([\w-]+)', ours.output)) <= {
            'out-of-memory',
            'out-of-time',
        }

    def assert_give_up_cancels_only_what_cannot_start(self, site, **settings):
        policy = {'rules': [{'give_up': {'never_starts': f'{GIVE_UP}s'}}]}
        self.prepare(site, self.kinds | self.impossible, policy=policy, **settings)
        (run,) = self.play((site, {}))
        cancels = (call for call in self.our_changes(site) if call[1] == self.changes[0])
        cancelled_at = {job: int(call[0]) for call in cancels for job in call[2:]}
        counts = Counter()
        for name, case in run.cases.items():
            kind = re.search(r'case=(\w+)', name)[1]
            started = re.search(r'started=(\d+)', run.file(name, 'rfm_job.out'))
            if started:
                # The real scheduler has to confirm what we take each event to block.
                assert not [
                    w for w in self.blocked(kind) if w[0] + LAG < int(started[1]) < w[1] - 1
                ]
                assert (case['result'] != 'fail', kind in self.impossible) == (True, False), name
                counts['ran'] += 1
                continue
            assert case['result'] != 'pass'
            assert case['result'] != 'fail' or 'never-starts' in case['fail_reason']
            at = cancelled_at[str(case['jobid'])]
            spans = [w for w in self.blocked(kind) if w[0] + GIVE_UP - 2 <= at <= w[1] + LAG]
            assert spans or kind in self.impossible, (name, at, self.blocked(kind))
            is_late = spans and all(at > end + 1 for _, end in spans)
            counts['cancelled just after its event' if is_late else 'cancelled while blocked'] += 1
        print(dict(counts))
        hooks = (site.folder / 'hooks').read_text()
        assert hooks.count('after run') == JOBS
