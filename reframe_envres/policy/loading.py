"""Turn a file or a dict into a checked policy."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from os.path import abspath, expanduser, realpath, relpath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..model import advice
from ..model.codes import CODES, Level
from ..model.findings import Fault, suggestion
from ..model.forecast import LIVE
from ..model.job import GPU_RESOURCE, PORTABLE_KEYS, Key
from ..model.layers import Binding, Layer, Line, Origin
from ..model.resources import LIMITED, Limit, NodeSize, Resource, Topology
from ..model.selectors import Selector
from ..model.units import parse_duration
from . import advice_file
from .consistency import check_quotas, check_scope
from .document import Document, KeyPath, PolicyError, from_mapping
from .pools import Pool, Quotas
from .rules import Action, GiveUpTime, Policy, Recording, Rule, Settings, Watchdog
from .validation import valid_part
from .yaml_text import from_yaml

if TYPE_CHECKING:
    from ..schedulers.snapshot import Snapshot

POLICY_SCHEMA = Path(__file__).with_name('schema.json')
MAX_INCLUDE_DEPTH = 10


def load_policy(
    source: object,
    caller: str = '',
    line: int | None = None,
    if_empty: Callable[[str], object] = lambda _: None,
) -> Policy:
    """A relative path starts at the folder of `caller`, the file that names it."""
    if isinstance(source, Mapping):
        document = from_mapping(source, caller, line)
    elif isinstance(source, str | PathLike):
        path = Path(caller).parent / expanduser(source)
        try:
            document = _read(path)
        except OSError as error:
            raise Document(str(path)).refuse(
                f'cannot read the policy: {error.strerror}. Check its path.'
            ) from None
    else:
        raise Document(caller).refuse(
            f'a policy is a path or a dict, not {type(source).__name__}. Pass one of those.', line
        )
    empty: list[str] = []
    policy = parse(document, json.loads(POLICY_SCHEMA.read_bytes()), empty)
    for name in empty:
        if_empty(name)
    return policy


def _read(path: Path) -> Document:
    with path.open('rb') as file:
        content = file.read(advice_file.MAX_BYTES + 1)
    written = advice_file.read(content) if b'{exact: "' in content else None
    if not written or not written.rules:
        return from_yaml(content, str(path))
    lines: dict[KeyPath, int] = {('rules', x): line for x, line in enumerate(written.rules)}
    return Document(str(path), {'rules': list(written.rules.values())}, lines, is_valid=True)


@dataclass
class _Includes:
    """This reads the files that a policy includes, each once."""

    schema: Mapping[str, Any]
    open_files: list[str]  # Each includes the next.
    folder: str  # This is the folder of the first file.
    empty: list[str]  # A command that has failed leaves its `>file` empty.
    read: set[str] = field(default_factory=set)

    def policy_of(self, names: str | list[str], document: Document) -> Policy:
        policy = Policy()
        for index, name in enumerate([names] if isinstance(names, str) else names):
            place = ('include',) if isinstance(names, str) else ('include', index)
            path = Path(document.file).parent / expanduser(name)
            try:
                policy = _joined(policy, self._load(path)) if name else policy
            except Fault as fault:
                document.complain(place, str(fault))
            except (OSError, ValueError) as error:
                why = getattr(error, 'strerror', error)
                fix = 'Its path starts at the folder of the file that names it.'
                document.complain(place, f'cannot read {str(path)!r}: {why}. {fix}')
            except PolicyError as error:
                document.problems += error.problems
        return policy

    def _load(self, path: Path) -> Policy:
        real = realpath(path)
        if real in self.open_files:
            circle = (*self.open_files[self.open_files.index(real) :], real)
            names = ' includes '.join(Path(file).name for file in circle)
            raise Fault('invalid-policy', f'the files form a circle: {names}. Remove one.')
        if len(self.open_files) > MAX_INCLUDE_DEPTH:
            raise Fault(
                'invalid-policy',
                f'the includes are nested more than {MAX_INCLUDE_DEPTH} deep. Name the files in '
                'one list.',
            )
        if real in self.read:
            return Policy()
        document = _read(path)
        self.read.add(real)
        inner = replace(self, open_files=[*self.open_files, real])
        return _parse(document, relpath(path, self.folder), inner)


def _joined(earlier: Policy, later: Policy) -> Policy:
    policy = earlier.followed_by(later)
    if earlier.levels and later.levels is not None:
        return replace(policy, levels={**earlier.levels, **later.levels})
    return policy


def parse(document: Document, schema: Mapping[str, Any], empty: list[str] | None = None) -> Policy:
    path = Path(document.file)
    includes = _Includes(schema, [realpath(path)], str(path.parent), [] if empty is None else empty)
    return _parse(document, path.name, includes)


def _parse(document: Document, name: str, includes: _Includes) -> Policy:
    if document.data is None:
        includes.empty.append(name)
    data = document.data if document.is_valid else valid_part(document, includes.schema)
    included = includes.policy_of(data.get('include', []), document)
    rules = [
        _rule(entry, index, f'{name}, rule {index + 1}', document)
        for index, entry in enumerate(data.get('rules', []))
    ]
    scopes: dict[Selector, dict[int, Rule]] = defaultdict(dict)
    for index, rule in enumerate(rules):
        if not rule.settings.advice:
            scopes[rule.selector][index] = rule
    for scope in scopes.values():
        check_scope(scope, document)
    policy = Policy(
        tuple(rules),
        _levels(data['diagnostics'], document) if 'diagnostics' in data else None,
        _quotas(data['quotas'], document) if 'quotas' in data else None,
        _watchdog(data['watchdog']) if 'watchdog' in data else None,
        _recording(data['record']) if 'record' in data else None,
    )
    if document.problems:
        raise PolicyError(document.problems)
    return _joined(included, policy)


def _rule(entry: Mapping[str, Any], index: int, name: str, document: Document) -> Rule:
    action, selector = Action(entry.get('over_limit', 'error')), Selector.of(entry)
    stated = {LIMITED[key]: value for key, value in entry.get('limits', {}).items()}
    limits = {
        resource: None if value is None else Limit(resource, resource.parse(value), name)
        for resource, value in stated.items()
    }
    is_advice, node = 'advice_for' in entry, entry.get('node', {})
    asked = {key: advice.parse(key, value) for key, value in entry.get('advice_for', {}).items()}
    settings = Settings(
        defaults=entry.get('defaults', {}),
        limits=limits,
        over_limit=dict.fromkeys(limits, action),
        aliases={_key(source): _key(target) for source, target in entry.get('aliases', {}).items()},
        growth=entry.get('grow_on_retry', {}),
        portable=_portable(entry['portable']) if 'portable' in entry else None,
        templates={name: tuple(texts) for name, texts in entry.get('resources', {}).items()},
        oversubscription=entry.get('memory_oversubscription'),
        cluster=_cluster(entry['cluster'], index, document) if 'cluster' in entry else None,
        node=NodeSize(**_amounts({key: node[key] for key in NodeSize._fields if key in node})),
        topology=Topology(*map(node.get, Topology._fields)),
        options=tuple(
            Line(text, Origin(Layer.DEFAULTS, by_policy=True, rule=name, is_alternative=is_one))
            for key, is_one in (('options', False), ('first_fit', True))
            for text in entry.get(key, ())
        ),
        overrides=tuple(
            Binding(resource, values, Layer.OVERRIDES, rule=name, is_advice=is_advice)
            for resource, values in entry.get('overrides', {}).items()
        ),
        memory_per=entry.get('memory_per'),
        give_up={
            key: None if text is None else GiveUpTime(parse_duration(text), name)
            for key, text in entry.get('give_up', {}).items()
        },
        advice=(advice.AdviceRule(name, asked or None),) if is_advice else (),
        resize=entry.get('resize'),
    )
    idle = 'over_limit' in entry and not limits
    return Rule(selector, settings, name, document.file, document.line_of(('rules', index)), idle)


def _portable(value: bool | list[str]) -> frozenset[str]:
    names = set(value) if isinstance(value, list) else set(PORTABLE_KEYS) if value else set()
    return frozenset(names | {GPU_RESOURCE} if 'gpu' in names else names).intersection(
        PORTABLE_KEYS
    )


def _cluster(value: str | None, index: int, document: Document) -> 'Snapshot | str':
    try:
        return cluster_named(value or '', Path(document.file).parent)
    except Fault as fault:
        document.complain(('rules', index, 'cluster'), str(fault))
        return ''


def cluster_named(value: str, folder: Path) -> 'Snapshot | str':
    if value in ('', LIVE):
        return value
    from ..schedulers.snapshot import load_snapshot  # Most policies name none.

    return load_snapshot(folder / expanduser(value))


def _watchdog(entry: Mapping[str, str]) -> Watchdog:
    interval = parse_duration(entry['sample_every']) if 'sample_every' in entry else None
    return Watchdog(interval or Watchdog().interval, entry.get('trust') == 'scheduler')


def _recording(entry: Mapping[str, Any]) -> Recording:
    return Recording(
        entry.get('path', 'envres-run.json'),
        parse_duration(entry.get('sample_every', '10s')),
        entry.get('perflog', False),
        may_spare_samples='sample_every' not in entry,
    )


def _key(text: str) -> Key:
    resource, _, key = text.rpartition('.')
    return resource, key


def _levels(entries: Mapping[str, str], document: Document) -> dict[str, Level]:
    for key, level in entries.items():
        code, _, name = key.partition(':')
        if code not in CODES:
            hint = suggestion(code, CODES) or ' `reframe-envres code` lists them all.'
            document.complain(('diagnostics', key), f'unknown code.{hint}')
        elif name and CODES[code].names and name not in CODES[code].names:
            document.complain(('diagnostics', key), f'unknown name. {CODES[code].narrowed(code)}')
        elif not CODES[code].can_lower and level != 'error':
            document.complain(('diagnostics', key), 'this error cannot be lowered. Remove the key.')
        elif level == 'skip' and not CODES[code].can_skip:
            message = 'this code refuses no job, so it cannot skip one. Use warning or ignore.'
            document.complain(('diagnostics', key), message)
    return {key: Level(level) for key, level in entries.items()}


def _quotas(entry: Mapping[str, Any], document: Document) -> Quotas:
    capacity = _amounts(entry.get('capacity', {}))
    pools: list[Pool] = []
    for index, given in enumerate(entry.get('pools', [])):
        pool = Pool(
            given.get('name', f'pool {index + 1}'),
            Selector.of(given),
            _amounts(given.get('deserved', {})),
            given.get('weight', 0),
            _amounts(given.get('max', {})),
            document.file,
            document.line_of(('quotas', 'pools', index)),
        )
        pools.append(pool)
    shared = 'shared' in entry and abspath(Path(document.file).parent / expanduser(entry['shared']))
    quotas = Quotas(capacity, tuple(pools), entry.get('jobs_per_pinned_node'), shared or None)
    check_quotas(quotas, document)
    return quotas


def _amounts(entry: Mapping[str, Any]) -> dict[str, int]:
    return {name: Resource(name).parse(value) for name, value in entry.items()}
