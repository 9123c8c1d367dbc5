"""Read a policy from wherever it is. This keeps files out of the core."""

import json
from collections.abc import Mapping
from os import PathLike
from os.path import expanduser
from pathlib import Path

from .policy.document import Document, from_mapping
from .policy.model import Policy
from .policy.parsing import parse
from .policy.yaml_text import MAX_BYTES, from_yaml

POLICY_SCHEMA = Path(__file__).with_name('policy') / 'schema.json'


def load_policy(source: object, caller: str = '', line: int | None = None) -> Policy:
    """A relative path starts at the folder of `caller`, the file that names it."""
    if isinstance(source, Mapping):
        document = from_mapping(source, caller, line)
    elif isinstance(source, str | PathLike):
        document = _read(Path(caller).parent / expanduser(source))
    else:
        raise Document(caller).refuse(
            f'a policy is a path or a dict, not {type(source).__name__}. Pass one of those.', line
        )
    return parse(document, json.loads(POLICY_SCHEMA.read_bytes()))


def _read(path: Path) -> Document:
    try:
        with path.open('rb') as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Document(str(path)).refuse(
            f'cannot read the policy: {error.strerror}. Check its path.'
        ) from None
    return from_yaml(content, str(path))
