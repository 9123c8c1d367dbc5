"""Write the reference pages that come from the policy's schema, the parser and the table of codes.

`make reference` runs this, and a test fails if the committed pages differ from its result.
"""

import inspect
import json
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

import reframe_envres
from reframe_envres.commands import command
from reframe_envres.model.codes import CODES

Schema = dict[str, Any]

SCHEMA = json.loads((Path(reframe_envres.__file__).parent / 'policy' / 'schema.json').read_text())
NOTICE = '<!-- `make reference` writes this page. Edit its source in the package instead. -->'
KINDS = {
    'array': 'list',
    'boolean': '`true` or `false`',
    'integer': 'whole number',
    'number': 'number',
    'object': 'mapping',
    'string': 'text',
}
KINDS_OF_TEXT = {'size': 'size', 'amount': 'size', 'duration': 'duration'}


def keys_page() -> Iterator[str]:
    yield '# Policy keys'
    yield (
        'This page lists every key of a policy. All keys are optional. '
        '[Policy by example](../policy.md) shows them in use, and [Rules](rules.md) has the '
        'details. A *size* is written like `8Gi`, and a *duration* like `90m` or `12:00:00`. '
        'A *relative amount* is a [part of a node](amounts.md#relative-amounts), such as `50%`. '
        'A *job value* is a [fact about the job](amounts.md#job-values), such as `{job.cpus}`.'
    )
    top, rule, pool = SCHEMA['properties'], *(SCHEMA['$defs'][name] for name in ('rule', 'pool'))
    settings = rule['properties']
    selectors = {name: settings[name] for name in settings if name in pool['properties']}
    values = settings['defaults']['properties']
    # These have a table of their own further down, so their keys are listed only there.
    apart = ('quotas', 'defaults', 'overrides', 'pools', 'capacity', 'deserved', 'max')
    for title, introduction, keys in (
        ('The top level', '', top),
        (
            'Selectors',
            'A rule or a pool applies to the jobs that all of its selectors match.',
            selectors,
        ),
        ('Rules', 'These keys belong in an item of `rules`.', _without(settings, selectors)),
        ('Resource values', 'These keys belong in `defaults` or `overrides`.', values),
        ('Quotas', 'These keys belong in `quotas`.', top['quotas']['properties']),
        (
            'Pools',
            'These keys belong in an item of `pools`.',
            _without(pool['properties'], selectors),
        ),
        (
            'Amounts of a quota',
            'These keys belong in `capacity`, `deserved` or `max`.',
            SCHEMA['$defs']['amounts']['properties'],
        ),
    ):
        yield f'## {title}'
        yield from filter(None, [introduction])
        yield _table(('Key', 'Value', 'Meaning'), list(_key_rows(keys, apart)))


def _without(keys: Schema, others: Schema) -> Schema:
    return {name: key for name, key in keys.items() if name not in others}


def _key_rows(keys: Schema, apart: tuple[str, ...], start: str = '') -> Iterator[tuple[str, ...]]:
    for name, own in keys.items():
        key = SCHEMA['$defs'].get(own.get('$ref', '').rpartition('/')[2], {}) | own
        yield f'`{start}{name}`', _value_of(key), key['description']
        if name not in apart:
            yield from _key_rows(key.get('properties', {}), apart, f'{start}{name}.')


def _value_of(key: Schema) -> str:
    if choices := [key['const']] if 'const' in key else key.get('enum'):
        return _any_of([f'`{choice}`' for choice in choices])
    if text := KINDS_OF_TEXT.get(key.get('format', '').rpartition('-')[2]):
        return text
    if key.get('$ref', '').endswith('/value'):
        return 'resource value'
    kinds = [key['type']] if isinstance(key['type'], str) else key['type']
    return _any_of([KINDS[kind] for kind in kinds if kind != 'null'])


def _any_of(words: list[str]) -> str:
    return ' or '.join(filter(None, (', '.join(words[:-1]), words[-1])))


def commands_page() -> Iterator[str]:
    yield '# Commands'
    yield 'This page has the same text as `reframe-envres COMMAND --help`.'
    yield from _help_text(command)
    shared = _option_rows(command.commands['explain']).keys()
    for name in ('lint', 'discover'):
        shared &= _option_rows(command.commands[name]).keys()
    shared -= _option_rows(command.commands['report']).keys()
    for name, one in sorted(command.commands.items()):
        yield f'## {name}'
        usage = ' '.join(one.collect_usage_pieces(click.Context(one)))
        yield f'`reframe-envres {name} {usage}`'
        yield from _help_text(one)
        rows = _option_rows(one)
        if own := [row for row in rows.items() if row[0] not in shared]:
            yield _table(('Option', 'Meaning'), own)
        if shared & rows.keys():
            yield 'It also takes the [options that name a site](#options-that-name-a-site).'
    yield '## Options that name a site'
    yield (
        "`discover`, `explain` and `lint` take these. [ReFrame's options](reframe-options.md) says "
        'what the other options of `reframe` do here.'
    )
    rows = _option_rows(command.commands['explain'])
    yield _table(('Option', 'Meaning'), [row for row in rows.items() if row[0] in shared])


def _help_text(one: click.Command) -> Iterator[str]:
    for paragraph in inspect.cleandoc(one.help or '').split('\n\n'):
        if paragraph.startswith('\b'):
            examples = paragraph.split('\n', 2)[2]
            yield f'```sh\n{textwrap.dedent(examples)}\n```'
        else:
            yield _in_code_font(paragraph)


def _option_rows(one: click.Command) -> dict[str, str]:
    options = (option for option in one.params if isinstance(option, click.Option))
    records = filter(None, (option.get_help_record(click.Context(one)) for option in options))
    # Markdown's dialects disagree on how to write a bar in a table's cell.
    return {f'`{flags.replace("|", " or ")}`': _in_code_font(text) for flags, text in records}


def _in_code_font(text: str) -> str:
    """Mark the flags and the ranges of a help text as code."""
    code = r'`([^`]*)`|(?<= )(--?[a-z][a-z-]*|\[[^]]*\]$)'
    return re.sub(code, r'`\1\2`', text)


def codes_page() -> Iterator[str]:
    yield '# Message codes'
    yield (
        'Every message of the plugin starts with one of these codes. '
        '`reframe-envres code CODE` prints the same text in a terminal. '
        '[Levels](rules.md#levels-of-messages) says what a level does, and how to change it. '
        'Where a code has a form `code:NAME`, a policy can change the level for that NAME alone.'
    )
    for name, code in CODES.items():
        yield f'## {name}'
        yield code.meaning
        levels = f'{code.level.value}. {code.other_levels} {code.narrowed(name)}'
        yield f'- **Fix:** {code.fix}\n- **Level:** {levels.rstrip()}'


def _table(heading: tuple[str, ...], rows: list[Any]) -> str:
    lines = [heading, ['---'] * len(heading), *rows]
    return '\n'.join(f'| {" | ".join(cells)} |' for cells in lines)


def pages() -> dict[str, str]:
    made = {'keys.md': keys_page(), 'commands.md': commands_page(), 'codes.md': codes_page()}
    return {name: '\n\n'.join([*parts, NOTICE]) + '\n' for name, parts in made.items()}


if __name__ == '__main__':
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text)
