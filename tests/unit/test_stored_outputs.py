"""Outputs that must not change by accident. docs/development/tests.md says how to store them."""

import hashlib
import json
import os
import re
import tempfile

import pytest
import yaml
from click.testing import CliRunner
from reframe.core.exceptions import ConfigError
from support.effort import tries
from support.inprocess import script
from support.phrases import pbs_layering, slurm_layering
from support.policies import job_under_a_policy
from support.runs import REFRAME_VERSION, ROOT

from reframe_envres.commands import command, explain
from reframe_envres.history.ranges import ranges_as_json
from reframe_envres.plugin.offline.outcomes import Outcome

STORED = ROOT / 'tests' / 'outputs'
CASES = ROOT / 'tests' / 'cases'
SEEDS = int(os.environ.get('STORED_SEEDS', tries(300)))
IN_WORDS = ('message', 'adjustments', 'left_out', 'sums', 'obstacle')

pytestmark = pytest.mark.skipif(
    REFRAME_VERSION < (4, 10), reason='the outputs were stored with the headers of ReFrame 4.10'
)


def explained(case):
    """Give what `explain --format json` shows for a job, without this machine's paths."""
    try:
        done = script(**case)
    except ConfigError:
        return {'error': 'the policy is wrong'}
    outcome = Outcome(done.job, None, done.resolution.findings, done.resolution)
    (group,) = explain.document([outcome], only_differences=False)['groups']
    if done.ranges:
        group['resizing'] = ranges_as_json(done.ranges, 1)
    text = json.dumps(group).replace(str(ROOT), '')
    return json.loads(re.sub(rf'{tempfile.gettempdir()}/tmp\w+', '', text))


def without_words(value):
    if isinstance(value, dict):
        kept = {key: without_words(item) for key, item in value.items() if key not in IN_WORDS}
        return kept | {key: bool(value[key]) for key in IN_WORDS if key in value}
    return list(map(without_words, value)) if isinstance(value, list) else value


def compare(name, lines):
    path = STORED / name
    if os.environ.get('STORE_OUTPUTS'):
        path.write_text(''.join(f'{line}\n' for line in lines))
    stored = path.read_text().splitlines()
    assert len(lines) <= len(stored)
    for now, before in zip(lines, stored, strict=False):
        assert now == before
    return len(stored)


def keywords_of(case):
    """Turn an acceptance case into the keywords of `script`."""
    names = ('scheduler', 'access', 'access_in_submit', 'templates', 'environment')
    names += ('extra_resources', 'test', 'job_options', 'policy')
    words = [word for word in case.get('cli', ()) if word != '-J']
    typed = (word.removeprefix('-J=').removeprefix('--job-option=') for word in words)
    return {
        **{name: case[name] for name in names if name in case},
        **case.get('partition', {}),
        'cli': [word if word.startswith('-') else f'--{word}' for word in typed],
        'build': case.get('script') == 'build',
    }


@pytest.mark.parametrize('path', sorted(CASES.glob('*.yaml')), ids=lambda path: path.stem)
def test_the_acceptance_cases_are_explained_as_before(path):
    text = re.sub(r'\b\w+-cluster\.json', rf'{CASES}/\g<0>', path.read_text())
    cases = [case for case in yaml.safe_load(text) if case.get('scheduler') != 'local']
    lines = [json.dumps({case['name']: explained(keywords_of(case))}) for case in cases]
    assert compare(f'{path.stem}.jsonl', lines) == len(lines)


SEEDED = {
    'slurm': lambda seed: slurm_layering(seed, is_new=True),
    'pbs': pbs_layering,
    'policies': lambda seed: {**job_under_a_policy(seed), 'find_ranges': seed % 5 == 0},
}


@pytest.mark.parametrize('kind', SEEDED)
def test_seeded_jobs_get_what_they_got_before(kind):
    """Each is stored as a digest of all but its messages, which keeps the files small."""
    results = [explained(SEEDED[kind](seed)) for seed in range(SEEDS)]
    if folder := os.environ.get('OUTPUTS_IN_FULL'):
        with open(f'{folder}/{kind}.jsonl', 'w') as file:
            file.writelines(f'{json.dumps(result)}\n' for result in results)
    texts = (json.dumps(without_words(result), sort_keys=True) for result in results)
    digests = (hashlib.sha256(text.encode()).hexdigest()[:12] for text in texts)
    compare(f'seeded-{kind}.txt', [f'{seed} {digest}' for seed, digest in enumerate(digests)])


@pytest.mark.parametrize(
    'records', ['v1-max-ignored', 'v1-oversubscribed', 'v1-night-*', 'v1-*', 'v2-*', 'v3-*']
)
@pytest.mark.parametrize('name', ['report', 'suggest'])
def test_stored_records_read_as_before(name, records):
    paths = sorted(map(str, (ROOT / 'tests' / 'records').glob(f'{records}.json')))
    lines = []
    for shape in ('text', 'json'):
        done = CliRunner().invoke(command, [name, *paths, '--format', shape])
        assert done.exit_code == 0, done.output
        as_one_line = shape == 'json' and [json.dumps(json.loads(done.output))]
        lines += as_one_line or done.output.splitlines()
    assert compare(f'{name}-{records.strip("-*")}.txt', lines) == len(lines)
