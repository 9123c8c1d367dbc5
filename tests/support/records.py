"""Records that runs on a real Slurm and a real PBS have written."""

import json

from .runs import ROOT

RECORDS = ROOT / 'tests' / 'records'
DAY = 86400
_TIMES = ('started', 'updated', 'held', 'submitted', 'ended', 'released', 'since')


def stored(name):
    (path,) = RECORDS.glob(f'v?-{name}.json')
    return json.loads(path.read_text())


def moved(record, seconds):
    """Give the same run at another time."""

    def shifted(found):
        own = {name: found[name] + seconds for name in _TIMES if found.get(name)}
        if 'samples' in found:
            own['samples'] = [[when + seconds, size] for when, size in found['samples']]
        return found | own

    return json.loads(json.dumps(record), object_hook=shifted)


def mornings():
    """The four runs followed each other at once. Here they are two days apart."""
    return [moved(stored(f'morning-{night}'), (night - 4) * 2 * DAY) for night in (1, 2, 3, 4)]
