"""Jobs that hold memory, for the tests of the watchdog and the record on each scheduler."""

import json

import jsonschema
import pytest

from reframe_envres.history.files import SCHEMA

MIB = 1024**2


HOLDS_300 = """
class Holds(Base):
    extra_resources = {'memory': {'size': '2Gi'}}
    executable = hold(300, 4)
"""


BURSTS = """
class Between(Base):
    extra_resources = {'memory': {'size': '100Mi', 'max': '400Mi'}}
    executable = hold(200, 4)
class Above(Base):
    extra_resources = {'memory': {'size': '100Mi', 'max': '400Mi'}}
    prerun_cmds = ['echo done']
    executable = hold(500, 120)
"""


# None of these holds more than 200 MiB of its own, though a scheduler may count far more.
OVERCOUNTED = """
class Limited(Base):  # no test itself
    extra_resources = {'memory': {'size': '100Mi', 'max': '512Mi'}}
REST = 'time.sleep(8); print("done")'
@rfm.simple_test
class Forks(Limited):
    executable = python(
        'import os, time; b = bytes([1]) * (150 << 20); '
        f'all(os.fork() for _ in range(5)); {REST}'
    )
@rfm.simple_test
class Threads(Limited):
    executable = python(
        'import threading, time; '
        f'[threading.Thread(target=time.sleep, args=[8]).start() for _ in range(64)]; {REST}'
    )
@rfm.simple_test
class MapsAFile(Limited):
    prerun_cmds = ['truncate -s 700M big']
    executable = python(
        'import mmap, time; f = open("big"); '
        f'm = mmap.mmap(f.fileno(), 0, prot=1); m[::4096]; {REST}'
    )
"""
ABOVE_512 = """
@rfm.simple_test
class Above(Limited):
    executable = hold(800, 120)
"""


def assert_only_real_use_counts(run):
    assert run.results == {'Forks': 'pass', 'Threads': 'pass', 'MapsAFile': 'pass', 'Above': 'fail'}
    assert 'above its hard limit of 512 MiB' in run.cases['Above']['fail_reason']
    assert 'WARNING' not in run.output


def bursting(on=True, **watchdog):
    rule = {'portable': True, 'memory_oversubscription': on}
    return {'rules': [rule], 'watchdog': {'sample_every': '1s', **watchdog}}


def assert_only_the_job_above_max_is_stopped(run):
    assert run.results == {'Between': 'pass', 'Above': 'fail'}
    reason = run.cases['Above']['fail_reason']
    assert 'out-of-memory: Above on site:part+env: the watchdog stopped job' in reason
    assert 'above its hard limit of 400 MiB' in reason


def recording(path='run.json', every='1s', **more):
    return {'rules': [{'portable': True}], 'record': {'path': path, 'sample_every': every}, **more}


def record_of(site, name='run.json'):
    record = json.loads((site.folder / name).read_text())
    jsonschema.validate(record, json.loads(SCHEMA.read_text()))
    return record


def assert_reported_within_15_percent(site):
    site.reframe('-r').passed()
    rows = site.tool('report', 'run.json', '--format=json', files=()).json['jobs']
    row = next(row for row in rows if row['test'] == 'Holds')
    assert row['peak'] / MIB == pytest.approx(300, rel=0.15)
    assert row['verdict'] == 'far too big'
    assert row['suggested']['size'] in ('384Mi', '416Mi', '448Mi')
    return {job['test']: job for job in record_of(site)['jobs']}
