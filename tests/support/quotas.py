"""Jobs that note their own start and end, for the tests of quotas on each scheduler."""

import time

import pytest

BOTH_POLICIES = pytest.mark.parametrize('policy', ['--exec-policy=async', '--exec-policy=serial'])


NOTING = """
class Noting(rfm.RunOnlyRegressionTest):
    valid_systems = valid_prog_environs = ['*']
    sourcesdir = None
    seconds = variable(float, value=0.4)
    executable = 'echo done'
    sanity_patterns = sn.assert_true(1)

    @run_before('run', always_last=True)
    def note(self):
        name = self.display_name.replace(' ', '')
        line = f'{name} {self.num_gpus_per_node or 1} $(date +%s.%N) >>{os.environ["HOME"]}/events'
        self.prerun_cmds = [f'echo start {line}', f'sleep {self.seconds}']
        self.postrun_cmds = [f'echo end {line}']

Base = Noting
"""


def prepare(site, checks, quotas=None, **partition):
    quotas = quotas or {'pools': [{'name': 'one', 'deserved': {'jobs': 1}}]}
    site.configure(
        policy={'rules': [{'portable': True}], 'quotas': quotas},
        **{'scheduler': 'local', **site.partition, **partition},
    )
    site.checks(NOTING, checks)


def events(site):
    path = site.folder / 'events'
    rows = map(str.split, path.read_text().splitlines() if path.exists() else [])
    return [
        (kind, name, int(size))
        for kind, name, size, _ in sorted(rows, key=lambda row: float(row[3]))
    ]


def started(site):
    return [name for kind, name, _ in events(site) if kind == 'start']


def peak(site, prefix=''):
    levels = [0]
    for kind, name, size in events(site):
        levels.append(levels[-1] + (size if kind == 'start' else -size) * name.startswith(prefix))
    return max(levels)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
