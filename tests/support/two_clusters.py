"""Two real runs on Slurm as `alps`, and two on PBS as `jura`. Both have a pool `nightly`.

The first runs passed. In the second ones:

- A submit filter has cut Cut, given Padded more memory, and moved Moved.
- Slurm killed Killed, Fails has failed on both, and Dropped is gone.
- PBS killed BelowMax and Leaps at their reservation. The watchdog had its doubts about Leaps, and
  its second attempt was killed too.
"""

import json
from pathlib import Path

from .records import DAY, moved

SYSTEMS = ('alps', 'jura')


def run_on(system, number=2):
    path = Path(__file__).with_name('two-clusters') / f'{system}-{number}.json'
    return json.loads(path.read_text())


def night():
    return [run_on(system) for system in SYSTEMS]


def week():
    """The first runs stand for each of three good nights."""
    good = [moved(run_on(x, 1), -days * DAY) for days in (3, 2, 1) for x in SYSTEMS]
    return good + night()


def job_of(record, test):
    return next(job for job in record['jobs'] if job['test'] == test)


def with_copies(record, test, count):
    """Give the test so many parameters."""

    def copies(own):
        wanted = [x for x in own if x['test'] == test]
        others = [x for x in own if x['test'] != test]
        return others + [{**x, 'test': f'{test} %n={n}'} for n in range(count) for x in wanted]

    return record | {name: copies(record[name]) for name in ('jobs', 'not_passed')}
