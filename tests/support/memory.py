"""Jobs that hold memory, for the tests of the watchdog and the record on each scheduler."""

import json

import jsonschema
import pytest

from reframe_envres.history.loading import schema

MIB = 1024**2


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
    jsonschema.validate(record, schema())
    return record


def assert_reported_within_15_percent(site):
    site.reframe('-r').passed()
    rows = site.tool('report', 'run.json', '--format=json', files=()).json['jobs']
    row = next(row for row in rows if row['test'] == 'Holds')
    assert row['peak'] / MIB == pytest.approx(300, rel=0.15)
    assert row['verdict'] == 'far too big'
    assert row['suggested']['size'] in ('384Mi', '416Mi', '448Mi')
    return {job['test']: job for job in record_of(site)['jobs']}
