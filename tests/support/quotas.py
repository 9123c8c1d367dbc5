"""Jobs that note their own start and end, for the tests of quotas on each scheduler."""

import time

import pytest

from .runs import WITH_CHECKS
from .suites import suite

BOTH_POLICIES = pytest.mark.parametrize('policy', ['--exec-policy=async', '--exec-policy=serial'])


def prepare(site, checks, quotas=None, **partition):
    quotas = quotas or {'pools': [{'name': 'one', 'deserved': {'jobs': 1}}]}
    site.configure(
        policy={'rules': [{'portable': True}], 'quotas': quotas},
        **{'scheduler': 'local', **site.partition, **partition},
    )
    site.checks(suite('noting'), checks)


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


SHARED = {'capacity': {'gpus': 4}, 'shared': 'quota'}


def start_run(site, name, *arguments, **variables):
    """Start one of several runs on a site, with folders of its own."""
    own = (f'--prefix={name}', f'--report-file={name}.json')
    return site.start('reframe', *WITH_CHECKS, '--nocolor', '-r', *own, *arguments, **variables)


def shown(site, *arguments):
    return site.tool('quota', 'quota', '--format=json', *arguments, files=()).json


def three_runs_share_a_quota_and_one_is_killed(site):
    prepare(site, suite('two_gpus_each'), SHARED)
    doomed = start_run(site, 'doomed', SECONDS_EACH='14')
    wait_until(lambda: len(started(site)) == 2)
    others = [start_run(site, name) for name in ('first', 'second')]
    wait_until(lambda: len(shown(site)['runs']) == 3)
    doomed.kill()
    site.finish(doomed)
    (dead,) = (run for run in shown(site)['runs'] if not run['alive'])
    assert [claim['scheduler_says'] for claim in dead['claims']] == ['lives', 'lives']
    for run in map(site.finish, others):
        assert run.status == 0 and 'WARNING' not in run.output, run.output
    assert (len(started(site)), peak(site)) == (10, 4)
    assert shown(site)['runs'] == []


def a_run_is_killed_while_it_submits(site, command):
    """Its submit command outlives it, and nobody is told the job's id."""
    prepare(site, suite('two_gpus_each'), {**SHARED, 'capacity': {'gpus': 2}})
    real = site.call('sh', '-c', f'command -v {command}').output.strip()
    late = f'kill -9 $PPID; sleep 6; {real} "$@" >/dev/null 2>&1'
    site.program(command, f'[ -z "$DOOMED" ] && exec {real} "$@"\n{late}')
    doomed = start_run(site, 'doomed', DOOMED='1', SECONDS_EACH='10')
    doomed.wait()
    run = site.finish(start_run(site, 'later', '-n', 'T%i=0'))
    assert run.status == 0, run.output
    assert (len(started(site)), peak(site)) == (2, 2)
    assert shown(site)['runs'] == []
    site.finish(doomed)
