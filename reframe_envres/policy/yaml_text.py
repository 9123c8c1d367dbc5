"""Read a policy's YAML, with lines, and without YAML's surprising numbers."""

import re
from typing import Any

import yaml

from .document import MAX_DEPTH, MAX_VALUES, Document, KeyPath

MAX_BYTES = 4 * 1024**2

_TAG = 'tag:yaml.org,2002:'
_PLAIN_TAGS = {_TAG + name for name in ('str', 'int', 'float', 'timestamp', 'value', 'merge')}
_INTEGER = re.compile(r'[-+]?(?:0|[1-9][0-9]{0,30})')
_DECIMAL = re.compile(r'[-+]?[0-9]{0,30}\.[0-9]{1,30}')
_PASTED = {
    rb'^```': 'Remove the ``` lines of Markdown.',
    rb'^[^#\n]*\xc2\xa0': 'This line holds a no-break space. Replace it with a plain one.',
    rb'^[^#\n]*\t': 'This line holds a tab. Indent with spaces.',
}
_BOOLEANS = yaml.SafeLoader.bool_values


class _Loader(yaml.SafeLoader):
    def __init__(self, content: bytes, document: Document) -> None:
        super().__init__(content)
        self._document = document
        self._depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise self._document.too_deep(self.line + 1)
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node


def from_yaml(content: bytes, file: str) -> Document:
    document = Document(file, most_values=max(MAX_VALUES, len(content) // 12))
    if len(content) > MAX_BYTES:
        raise document.refuse(
            f'it is larger than {MAX_BYTES >> 20} MiB. Use globs, or include several files. Only '
            'a file of suggest may be larger, as long as it keeps its layout.'
        )
    try:
        root = _Loader(content, document).get_single_node()
    except yaml.MarkedYAMLError as error:
        problem = ', '.join(filter(None, (error.context, error.problem)))
        line, fix = _likely_cause(
            content, error.problem_mark.line + 1 if error.problem_mark else None
        )
        raise document.refuse(f'it is not valid YAML: {problem}. {fix}', line) from None
    except yaml.reader.ReaderError as error:
        raise document.refuse(
            f'it is not readable text at position {error.position} ({error.reason}). '
            'Save it as UTF-8.'
        ) from None
    except (ValueError, OverflowError) as error:
        # PyYAML raises these for an escape such as \UFFFFFFFF.
        raise document.refuse(f'it is not valid YAML: {error}. Check its escapes.') from None
    document.data = _plain(root, (), document) if root else None
    return document


def _likely_cause(content: bytes, line: int | None) -> tuple[int | None, str]:
    """What pasting brings along can't be seen, and YAML may stumble only further on."""
    for pattern, fix in _PASTED.items():
        if found := re.search(pattern, content, re.MULTILINE):
            return content.count(b'\n', 0, found.start()) + 1, fix
    return (
        line,
        'Check the indentation, and put quotes around text that starts with * or holds ": ".',
    )


def _plain(node: yaml.Node, path: KeyPath, document: Document) -> object:
    document.lines.setdefault(path, node.start_mark.line + 1)
    document.visit(path)
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, (*path, index), document) for index, item in enumerate(node.value)]
    if isinstance(node, yaml.MappingNode):
        mapping = {}
        for name, (key, value) in _entries(node, path, document).items():
            document.lines[(*path, name)] = key.start_mark.line + 1
            mapping[name] = _plain(value, (*path, name), document)
        return mapping
    return _scalar(node, path, document)


def _entries(
    node: yaml.Node, path: KeyPath, document: Document, merges: KeyPath = ()
) -> dict[str, tuple[yaml.Node, yaml.Node]]:
    document.visit((*path, *merges))
    merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
    own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
    for key, value in node.value:
        line = key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarNode):
            document.complain(path, 'a key is not plain text. Put quotes around it.', line)
        elif key.tag == f'{_TAG}merge':
            for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                if isinstance(source, yaml.MappingNode):
                    merged = {**_entries(source, path, document, (*merges, '<<')), **merged}
                else:
                    document.complain(path, '<< takes a mapping, such as *name.', line)
        elif key.value in own:
            first = own[key.value][0].start_mark.line + 1
            document.complain(
                (*path, key.value), f'this key is repeated from line {first}. Keep one.', line
            )
        else:
            own[key.value] = key, value
    return {**merged, **own}


def _scalar(node: yaml.Node, path: KeyPath, document: Document) -> object:
    text: str = node.value
    if node.tag == f'{_TAG}null':
        return None
    # A resource value goes into a directive as typed: `no` stays no, and 1.10 is not 1.1.
    as_typed = 'defaults' in path or 'overrides' in path
    if node.tag == f'{_TAG}bool':
        return text if as_typed else _BOOLEANS.get(text.lower(), text)
    if node.tag == f'{_TAG}int' and _INTEGER.fullmatch(text):
        return int(text)
    if node.tag == f'{_TAG}float' and _DECIMAL.fullmatch(text):
        return text if as_typed and str(float(text)) != text else float(text)
    if node.tag not in _PLAIN_TAGS:
        document.complain(path, f'the tag {node.tag!r} has no meaning here. Remove it.')
    # JSON escapes a character beyond the first plane as a pair, which YAML leaves apart.
    text = text.encode('utf-16', 'surrogatepass').decode('utf-16', 'surrogatepass')
    return text  # This includes 12:00:00 and 010, which YAML 1.1 reads as 43200 and 8.
