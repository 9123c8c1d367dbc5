"""The file that `suggest` writes: its quick reader, and what `-o` may replace."""

import json

import pytest
import yaml
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from support.runs import ROOT

from reframe_envres.commands import suggest
from reframe_envres.model.findings import CommandError
from reframe_envres.model.selectors import Case, Scope
from reframe_envres.model.selectors import TestName as Name
from reframe_envres.policy import advice_file
from reframe_envres.policy.document import from_mapping
from reframe_envres.policy.loading import POLICY_SCHEMA, load_policy
from reframe_envres.policy.validation import valid_part

RECORD = str(ROOT / 'tests/records/v1-night-1.json')
SCHEMA = json.loads(POLICY_SCHEMA.read_text())
SOME = {'memory': {'size': '416Mi', 'max': '1Gi'}, 'time': {'limit': '1h30m'}}
ASKED = {'memory': 4 << 30, 'time': 1800, 'nodes': 1, 'cpus': 4}


def text_of(*names):
    rules = (advice_file.rule_lines(Case(name, 's:p', 'e', 'run'), SOME, ASKED) for name in names)
    head = advice_file.comment(advice_file.MARK), 'version: 1', 'rules:'
    return '\n'.join((*head, *(line for rule in rules for line in rule), ''))


@given(
    name=st.text(min_size=1, max_size=8),
    place=st.floats(0, 1),
    cut=st.integers(0, 3),
    pasted=st.sampled_from(['', '0', '-', ' ', '\n', '"', '\\', '}', ', ', '#', 'all', '\t', '\r']),
)
def test_whatever_the_patterns_accept_is_valid_and_means_what_yaml_reads(name, place, cut, pasted):
    text = text_of(name)
    assert advice_file.read(text.encode())
    start = text.index('rules:') + int(place * (len(text) - text.index('rules:')))
    text = text[:start] + pasted + text[start + cut :]
    if (found := advice_file.read(text.encode())) and found.rules:
        quick = {'rules': list(found.rules.values())}
        assert quick['rules'] == yaml.load(text, yaml.BaseLoader)['rules']
        document = from_mapping(quick, '', None)
        valid_part(document, SCHEMA)
        assert document.problems == []


@pytest.mark.parametrize('encoding', ['utf-8', 'utf-8-sig'])
def test_the_advice_for_50000_cases_loads(tmp_path, encoding):
    path = tmp_path / 'sizes.yaml'
    text = text_of(*(f'T %i={index}' for index in range(50_000)))
    path.write_text(text, encoding, newline='\r\n' if 'sig' in encoding else '\n')
    policy = load_policy(path)
    settings = policy.settings_for(Scope('s:p', 'e', test=Name('T', ('T %i=49999',))))
    assert settings.advice == (('sizes.yaml, rule 50000', ASKED),)
    assert policy.rules[-1].line == 3 + 6 * 49_999 + 1


def written(path, *arguments):
    command = [RECORD, '-o', str(path), *arguments]
    return CliRunner().invoke(suggest.suggest, command, catch_exceptions=False)


@pytest.mark.parametrize('text', ['', 'rules: []', 'version: 1\nrules: []\n', text_of('T')])
def test_o_replaces_its_own_file_or_an_empty_one(tmp_path, text):
    (path := tmp_path / 'sizes.yaml').write_text(text)
    written(path)
    assert len(load_policy(path).rules) > 1


@pytest.mark.parametrize(
    'text',
    [
        'rules: [{portable: true}]',
        '# rules: [{portable: true}]\n',
        text_of('T') + '  - portable: true\n',
        text_of('T') + 'record: {}\n',
        text_of('T').rpartition('    advice_for')[0],
        text_of('T').partition('\n')[2],
        '\x00\xff',
    ],
)
def test_o_replaces_nothing_that_was_written_by_hand(tmp_path, text):
    (path := tmp_path / 'sizes.yaml').write_text(text)
    with pytest.raises(CommandError, match='has content that suggest did not write'):
        written(path)
    assert path.read_text() == text


def test_o_writes_no_file_that_would_not_load(tmp_path, monkeypatch):
    monkeypatch.setattr(suggest, 'MAX_BYTES', 1000)
    with pytest.raises(CommandError, match='a policy file may have 1000 bytes'):
        written(tmp_path / 'sizes.yaml')
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    'option',
    ['--margin=-1', '--margin=nan', '--margin=x', '--min-runs=0', '--last=0', '--only=cpu'],
)
def test_a_wrong_option_is_refused(tmp_path, option):
    result = written(tmp_path / 'sizes.yaml', option)
    assert result.exit_code == 2 and option.partition('=')[0] in result.output
