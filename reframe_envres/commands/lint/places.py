"""Find where a text stands in a configuration or a test file, without running it."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import yaml


class Place(NamedTuple):
    file: str | None = None
    line: int | None = None
    owners: tuple[str, ...] = ()  # The text belongs to this test, environment or these partitions.
    names: tuple[str, ...] = ()  # With no owner, these words of the user's tell such places apart.


NOWHERE = Place()


class Where(NamedTuple):
    """A case, a partition or a system that has a finding."""

    label: str
    partition: str = ''


# A literal text, its line, and the names of the entries and classes around it.
_Literal = tuple[str, int, frozenset[str]]
_JINJA = re.compile(r'\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}')
_CLOCK = re.compile(r'[1-9][0-9]*(?::[0-5]?[0-9])+')


class Places:
    def __init__(self) -> None:
        self._index = cache(self._make_index)

    def find(
        self, files: Sequence[str], texts: Iterable[str], owner: str, strict: bool = False
    ) -> Place:
        """Find the first of `texts` inside `owner`. It may also be elsewhere, in a shared list."""
        for text, inside, file in product(texts, [owner] if strict else [owner, None], files):
            if lines := self._index(file).get((text, inside)):
                return Place(file, lines[0])
        return NOWHERE

    def last(self, files: Sequence[str], text: str, owner: str) -> Place:
        for file in reversed(files):
            if lines := self._index(file).get((text, owner)):
                return Place(file, lines[-1])
        return self.find(files, [text], owner)

    def unquoted_clocks(self, file: str) -> Iterator[tuple[str, int]]:
        if file.endswith(('.yaml', '.yml')):
            with suppress(yaml.YAMLError):
                for token in yaml.scan(self._yaml_text(file)):
                    if (
                        isinstance(token, yaml.ScalarToken)
                        and token.plain
                        and token.start_mark
                        and _CLOCK.fullmatch(token.value)
                    ):
                        yield token.value, token.start_mark.line + 1

    def _yaml_text(self, file: str) -> str:
        """ReFrame reads a YAML site as a Jinja template."""
        text = Path(file).read_bytes().decode('utf-8-sig', errors='replace')
        return _JINJA.sub(lambda found: 'x' if found[0][1] == '{' else '', text)

    def _make_index(self, file: str) -> dict[tuple[str, str | None], list[int]]:
        """Give the lines of each text inside each entry or class. None stands for anywhere."""
        index = defaultdict(list)
        with suppress(OSError, SyntaxError, ValueError, RecursionError, yaml.YAMLError):
            if file.endswith('.py'):
                literals = _in_python(ast.parse(Path(file).read_bytes()), frozenset())
            else:
                literals = _in_yaml(
                    yaml.compose(self._yaml_text(file), yaml.SafeLoader), frozenset(), set()
                )
            for text, line, around in literals:
                for owner in (*around, None):
                    index[text, owner].append(line)
        return index


def _in_python(node: ast.AST, around: frozenset[str]) -> Iterator[_Literal]:
    if isinstance(node, ast.Constant):
        yield str(node.value), node.lineno, around
        return
    if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store):
        yield node.id if isinstance(node, ast.Name) else node.attr, node.lineno, around
    elif isinstance(node, ast.Import | ast.ImportFrom):
        module = node.module if isinstance(node, ast.ImportFrom) else None
        yield from ((module or alias.name, node.lineno, around) for alias in node.names)
    elif isinstance(node, ast.ClassDef):
        around |= {node.name}
        yield node.name, node.lineno, around
    elif isinstance(node, ast.Dict):
        around |= {
            str(value.value)
            for key, value in zip(node.keys, node.values, strict=True)
            if isinstance(key, ast.Constant)
            and key.value == 'name'
            and isinstance(value, ast.Constant)
        }
    for child in ast.iter_child_nodes(node):
        yield from _in_python(child, around)


def _in_yaml(node: yaml.Node | None, around: frozenset[str], seen: set[int]) -> Iterator[_Literal]:
    if node is None or id(node) in seen:
        return
    seen.add(id(node))
    if isinstance(node, yaml.ScalarNode):
        yield node.value, node.start_mark.line + 1, around
        return
    children = node.value
    if isinstance(node, yaml.MappingNode):
        around |= {
            str(value.value)
            for key, value in children
            if key.value == 'name' and isinstance(value, yaml.ScalarNode)
        }
        children = [part for pair in children for part in pair]
    for child in children:
        yield from _in_yaml(child, around, seen)
