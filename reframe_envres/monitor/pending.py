"""Write the [ PENDING ] lines, which tell the user why jobs wait."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from weakref import WeakKeyDictionary

from ..clock import Clock
from ..model.forecast import Reason
from ..model.printing import printable
from .run import JobRun, State

PREFIX = '[ PENDING  ]'
FIRST_SUMMARY, SUMMARY_EVERY = 60, 180  # These are in seconds.
NAMED_PER_REASON = 3
LOST = 'lost'  # This is the topic of the line about a job that the scheduler no longer knows.


class PendingLines:
    def __init__(self, show: Callable[[str], object], clock: Clock) -> None:
        self._show, self._clock = show, clock
        self._told: WeakKeyDictionary[JobRun, set[object]] = WeakKeyDictionary()
        self._named: Counter[object] = Counter()
        self._summarised_at = -math.inf

    def topics_of(self, run: JobRun) -> set[object]:
        """Give the topics on which the user has heard about this job."""
        return self._told.setdefault(run, set())

    def tell_reason(self, run: JobRun, reason: Reason) -> None:
        if not reason.is_ordinary:
            self.tell(run, reason.kind, f'waits, because {reason}', f'wait, because {reason}')

    def tell(self, run: JobRun, topic: object, news: str, of_many: str) -> None:
        """Say something once about a job. After a few jobs, the same topic is only counted."""
        if topic in self.topics_of(run):
            return
        self.topics_of(run).add(topic)
        self._named[topic] += 1
        if self._named[topic] <= NAMED_PER_REASON:
            self.say(f'{run.label}: job {run.id} {news}')
        elif self._named[topic] == NAMED_PER_REASON + 1:
            self.say(f'more jobs {of_many}; they are only counted')

    def say(self, text: str) -> None:
        self._show(f'{PREFIX} {printable(text)}')

    def summarise(self, runs: Sequence[JobRun]) -> None:
        """Count the waiting jobs by their reasons, every few minutes."""
        now = self._clock.now()
        waiting = {run: reason for run in runs if (reason := run.reason)}
        lost = [run for run in runs if run.state is State.MISSING and LOST in self.topics_of(run)]
        longest = max((now - run.wait.since for run in (*waiting, *lost)), default=0)
        if longest < FIRST_SUMMARY or now < self._summarised_at + SUMMARY_EVERY:
            return
        self._summarised_at = now
        examples = {reason.kind: reason for reason in waiting.values()}
        counts = Counter(reason.kind for reason in waiting.values()).most_common()
        parts = [f'{count} because {examples[kind]}' for kind, count in counts[:4]]
        if others := sum(count for _, count in counts[4:]):
            parts.append(f'{others} for other reasons')
        if lost:
            parts.append(f'{len(lost)} that the scheduler no longer knows')
        if stuck := sum(bool(run.examination.stuck) for run in waiting):
            parts.append(f'{stuck} of them cannot start on the cluster as it is now (see give_up)')
        self.say(f'{len(waiting) + len(lost)} job(s) wait: {"; ".join(parts)}')
