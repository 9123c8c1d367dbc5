"""Records and snapshots are checked against their types."""

import json
import subprocess
import sys
from functools import reduce
from operator import getitem

import jsonschema
import pytest
from support.runs import ROOT

from reframe_envres.history import loading
from reframe_envres.model.findings import CommandError, Fault
from reframe_envres.schedulers import snapshot

FOLDERS = {
    'records': (loading.load_record, loading.schema),
    'snapshots': (snapshot.load_snapshot, snapshot.schema),
}
RELEASED = sorted(f'{x}/{path.stem}' for x in FOLDERS for path in ROOT.glob(f'tests/{x}/*.json'))
RECORD, SLURM, PBS = 'records/v2-morning-2', 'snapshots/v1-slurm', 'snapshots/v1-pbs'
GONE = object()


def content(name):
    return json.loads((ROOT / f'tests/{name}.json').read_text())


@pytest.fixture
def load(tmp_path):
    def changed(name, place, value):
        data, (*way, last) = content(name), [int(x) if x.isdigit() else x for x in place.split('.')]
        part = reduce(getitem, way, data)
        part[last] = value
        if value is GONE:
            del part[last]
        (path := tmp_path / 'file.json').write_text(json.dumps(data))
        return FOLDERS[name.partition('/')[0]][0](path)

    return changed


@pytest.mark.parametrize('name', RELEASED)
def test_a_released_file_opens_and_satisfies_the_schema(name):
    load, schema = FOLDERS[name.partition('/')[0]]
    load(ROOT / f'tests/{name}.json')
    jsonschema.validate(content(name), schema())


def test_the_schemas_have_descriptions_and_bounds():
    times = loading.schema()['$defs']['Range']['properties']['times']
    assert (times['minimum'], times['description'][:9]) == (1, 'How often')
    assert (
        'name:type' in snapshot.schema()['$defs']['NodeKind']['properties']['gres']['description']
    )


@pytest.mark.parametrize(
    ('name', 'place', 'value', 'words'),
    [
        (RECORD, 'jobs', 7, '$.jobs: 7 is not'),
        (RECORD, 'jobs.1', [], '$.jobs[1]: [] is not'),
        (RECORD, 'jobs.1.peak', -1, '$.jobs[1].peak: -1 is less than the minimum of 0'),
        (RECORD, 'jobs.1.peak', 10**31, 'is greater than the maximum of 1e+30'),
        (RECORD, 'jobs.0.memory.size', 'any', "memory.size: 'any' is not one of ['all']"),
        (RECORD, 'jobs.0.phase', '\ud800', '$.jobs[0].phase'),
        (RECORD, 'jobs.0.samples', [[1, 2, 3]], '$.jobs[0].samples[0]: [1, 2, 3] is too long'),
        (RECORD, 'jobs.0.own_request.time', [], '$.jobs[0].own_request.time: [] is not'),
        (RECORD, 'jobs.0.resizing.time', GONE, "$.jobs[0].resizing: 'time' is a required"),
        (RECORD, 'jobs.0.queue', GONE, "$.jobs[0]: 'queue' is a required"),
        (RECORD, 'jobs.0.cautions', [], 'is a required'),  # Version 3 has more than that.
        (SLURM, 'slurm.nodes.0.count', 0, '$.slurm.nodes[0].count: 0 is less than the minimum'),
        (SLURM, 'slurm.nodes.0.cpu', 8, "'cpu' was unexpected"),
        (SLURM, 'slurm.licences', {'nag': 1.5}, '$.slurm.licences.nag: 1.5 is not'),
        (PBS, 'pbs.hosts.0.vnodes.0.resources', GONE, "'resources' is a required"),
        (PBS, 'lsf', {}, "'lsf' was unexpected"),
    ],
)
def test_damage_is_named_with_its_place_and_value(load, name, place, value, words):
    with pytest.raises((CommandError, Fault), match='is damaged at') as error:
        load(name, place, value)
    assert words in str(error.value)


def test_a_whole_number_stays_one(load):
    job = load(RECORD, 'jobs.0.attempt', 2.0)['jobs'][0]
    assert (repr(job['attempt']), repr(job['request']['nodes'])) == ('2', '1')


@pytest.mark.parametrize('key', ['note', '\ud800'])
def test_a_record_may_have_an_unknown_key(load, key):
    assert load(RECORD, f'jobs.0.{key}', 1)['jobs']


def test_a_later_field_gets_its_default(load):
    assert load(RECORD, 'jobs.0.sums', GONE)['jobs'][0]['sums'] == []


def test_a_run_does_not_import_msgspec():
    code = (
        'import sys, reframe_envres.plugin.run, reframe_envres.schedulers as own\n'
        'list(map(own.scheduler_named, own.REGISTRY))\n'
        'sys.exit("msgspec" in sys.modules)'
    )
    subprocess.run([sys.executable, '-c', code], check=True)
