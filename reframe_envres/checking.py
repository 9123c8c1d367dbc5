"""Check stored JSON against its types, and give the JSON Schema of those."""

from collections.abc import Callable
from functools import cache, reduce
from operator import or_
from types import UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    Union,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

import msgspec

from .files import Format
from .model.as_json import Json
from .model.shapes import OneOf, Within, WithKeys, later_fields

_DRAFT = 'https://json-schema.org/draft/2020-12/schema'


class Shape:
    """The shape of a stored file, or of a part of one.

    It turns a TypedDict and the marks of `model/shapes.py` into msgspec's types. We keep the data
    as it was read, because msgspec's copy of it has 2.0 for 2. msgspec is quick, but names neither
    a wrong value nor its key in a dict. So what it refuses goes to jsonschema, for the message.
    """

    def __init__(self, kind: Any, is_closed: bool = False, has: frozenset[str] = frozenset()):
        """A closed shape takes no unknown key. What came with a key in `has` is required."""
        self._is_closed, self._has = is_closed, has
        self._struct_once: Callable[[Any], Any] = cache(self._struct)
        self._type = self._translated(kind)

    def check(self, data: Any, stored: Format, place: str = '$') -> None:
        try:
            msgspec.convert(data, self._type)
        except (msgspec.ValidationError, UnicodeError):
            stored.check(data, self.schema(stored.name), place)

    def schema(self, title: str) -> Json:
        schema = msgspec.json.schema(self._type)
        top = schema['$defs'].pop(schema.pop('$ref').rpartition('/')[2])
        return {'$schema': _DRAFT, **top, 'title': title, **schema}

    def _translated(self, kind: Any) -> Any:
        origin, parts = get_origin(kind), get_args(kind)
        if origin is Annotated:
            return reduce(self._marked, parts[1:], self._translated(parts[0]))
        if origin in (Union, UnionType):
            return reduce(or_, map(self._translated, parts))
        if origin in (list, dict):
            return origin[tuple(map(self._translated, parts))]
        return self._struct_once(kind) if is_typeddict(kind) else kind

    def _marked(self, kind: Any, mark: object) -> Any:
        match mark:
            case str():
                return Annotated[kind, msgspec.Meta(description=mark)]
            case OneOf():
                return Literal[mark.words]
            case WithKeys():
                return msgspec.defstruct('ByKey', [(key, get_args(kind)[1]) for key in mark.keys])
            case Within(least=least, most=most) if get_origin(kind) is list:
                return Annotated[kind, msgspec.Meta(min_length=int(least), max_length=int(most))]
            case Within(least=least, most=most):
                return Annotated[kind, msgspec.Meta(ge=least, le=most)]
        return kind

    def _struct(self, kind: Any) -> Any:
        fields, later = [], later_fields(kind)
        for name, hint in get_type_hints(kind, include_extras=True).items():
            is_new = name in later and later[name].came_with not in self._has
            is_required = name in kind.__required_keys__ and not is_new
            default = msgspec.NODEFAULT if is_required else msgspec.UNSET
            fields.append((name, self._translated(hint), default))
        return msgspec.defstruct(
            kind.__name__.removesuffix('Json'),
            fields,
            module=kind.__module__,
            namespace={'__doc__': kind.__doc__},
            kw_only=True,
            forbid_unknown_fields=self._is_closed,
        )
