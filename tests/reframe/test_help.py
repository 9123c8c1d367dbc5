"""A new user can learn the commands from the terminal."""

import re
import shlex

import click
import pytest

from reframe_envres.commands import command
from reframe_envres.model.codes import CODES


def tool(site, *arguments):
    return site.call('reframe-envres', *arguments, keeps_errors_apart=True)


@pytest.mark.parametrize('name', command.commands)
def test_the_help_of_each_command_has_examples_that_it_accepts(site, name):
    examples = tool(site, name, '--help').output.partition('  Example')[2].partition('\n\n')[0]
    found = re.findall(rf'reframe-envres {name}\b([^>|)\n]*)', examples)
    assert found
    for arguments in found:
        context = command.commands[name].make_context(name, shlex.split(arguments))
        assert not context.params.get('others'), 'ReFrame would get these options.'


def test_no_summary_of_a_command_is_cut_short():
    assert '...' not in command.get_help(click.Context(command)).partition('Commands:')[2]


@pytest.mark.parametrize('typed', ['over-limit', 'Over_Limit', 'over-limit:', 'over-limit:time'])
def test_a_code_is_found_as_people_copy_it(site, typed):
    done = tool(site, 'code', typed)
    text = ' '.join(done.output.split())
    assert done.status == 0
    assert text.startswith('over-limit (error) The merged request is over a limit')
    assert 'Fix: Lower the request' in text
    assert 'A policy can set it to error, skip, warning or ignore.' in text
    assert text.endswith('In `over-limit:NAME`, NAME is a key of `limits`, such as `time`.')


def test_all_codes_are_listed_and_say_which_levels_they_take(site):
    entries = dict(re.findall(r'^(\S+) \(\w+\)\n((?:  .*\n)+)', tool(site, 'code').output, re.M))
    assert list(entries) == list(CODES)
    assert 'cannot lower' in entries['control-character']
    assert 'error, warning or ignore' in entries['clamped']


@pytest.mark.parametrize(
    ('typed', 'fix'), [('canot-run', "Did you mean 'cannot-run'?"), ('\x1b[2J', 'lists them all')]
)
def test_an_unknown_code_gets_a_fix(site, typed, fix):
    done = tool(site, 'code', 'clamped', typed)
    assert (done.status, done.output) == (2, '')
    assert fix in done.complaints and '\x1b' not in done.complaints


def test_the_example_replaces_nothing(site):
    own = site.write('mine/site.py', 'mine')
    for place in ('mine', 'mine/site.py', 'mine/site.py/below'):
        done = tool(site, 'example', place)
        assert (done.status, 'Name a new folder.' in done.complaints) == (2, True)
    assert [(path, path.read_text()) for path in own.parent.iterdir()] == [(own, 'mine')]

    (site.folder / 'empty').mkdir()
    assert tool(site, 'example', 'empty').status == 0
    assert (site.folder / 'empty' / 'cluster.json').is_file()
