"""Version 0.1 wrote the baselines in tests/baselines/v1, when its messages had other words."""

import json
import re
import shutil

import pytest
from support.runs import ROOT

FROM_OUTSIDE = ('-J', 'contraint=ib', '-J', 'memory.size=lots', '-J', 'Nobody.memory.size=1G')
WRITTEN_WITH = {
    'site.json': (),
    'tests.json': ('-c', 'checks.py'),
    'command-line.json': ('-c', 'checks.py', *FROM_OUTSIDE),
}


@pytest.fixture
def lint(site):
    shutil.copytree(ROOT / 'tests' / 'baselines' / 'v1', site.folder, dirs_exist_ok=True)

    def lint(*arguments):
        done = site.tool('lint', '--policy=envres.yaml', '--strict', '--format=json', *arguments)
        return done.status, [f for f in done.json['findings'] if f['level'] != 'note']

    return lint


@pytest.mark.parametrize('name', WRITTEN_WITH)
def test_an_old_baseline_accepts_what_it_accepted(lint, name):
    assert len(lint(*WRITTEN_WITH[name])[1]) > 10
    assert lint(f'--baseline={name}', *WRITTEN_WITH[name]) == (0, [])


def test_an_old_baseline_accepts_nothing_new(lint):
    arguments = WRITTEN_WITH['command-line.json']
    status, found = lint('--baseline=command-line.json', *arguments, '-J', 'partiton=a')
    assert status == 1
    assert found and all('partiton' in finding['message'] for finding in found)


def test_a_new_baseline_has_no_word_of_a_message(lint, site):
    arguments = WRITTEN_WITH['command-line.json']
    lint('--write-baseline=new.json', *arguments)
    assert lint('--baseline=new.json', *arguments) == (0, [])
    names = {'checks.py', 'site.py', 'envres.yaml'}
    typed = ' '.join([*FROM_OUTSIDE, *names, *((site.folder / name).read_text() for name in names)])
    for entry in json.loads((site.folder / 'new.json').read_text())['accepted']:
        words = re.findall('[a-z]{3,}', entry['of'])
        assert [word for word in words if word not in typed] == [], entry
