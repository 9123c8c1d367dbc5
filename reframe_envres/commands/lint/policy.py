"""Find the parts of a policy that can't take effect on this site."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from ...model.binding import BINDING_KEYS
from ...model.findings import suggestion
from ...model.job import ALWAYS_OFFERED, MAX, PORTABLE_KEYS, Key
from ...model.layout import BINDING, LAYOUT, LAYOUT_KEYS
from ...model.selectors import Scope, Selector, TestName
from ...model.templates import keys_of
from ...policy.index import fixed_start
from ...policy.pools import Pool, Quotas
from ...policy.rules import Policy, Rule
from .places import Place
from .report import Report


class Systems(NamedTuple):
    """All systems in the site's files. The keys are partitions."""

    environs: Mapping[str, Sequence[str]]
    scopes: Mapping[str, Scope]

    def partitions(self, selector: Selector) -> list[str]:
        return [name for name in self.environs if selector.matches_partition(self.scopes[name])]

    def pairs(self, selector: Selector) -> Iterator[tuple[str, str]]:
        for partition in self.partitions(selector):
            names = filter(selector.matches_environ, self.environs[partition])
            yield from ((partition, name) for name in names)


@dataclass
class Tests:
    tags: Collection[str]
    names: Collection[TestName]
    idle: Collection[str]  # These classes make no test on this machine, or only some.
    may_use: Callable[[str], bool]  # Whether one of those classes may have a tag.
    classes: Collection[str] = ()  # The classes of all tests, idle or not, and their bases.

    @cached_property
    def texts(self) -> set[str]:
        return {text for text, _ in self._by_text}

    @cached_property
    def _by_text(self) -> list[tuple[str, TestName]]:
        return sorted(
            (text, name) for name in self.names for text in (name.class_name, *name.shown)
        )

    def _starting_with(self, start: str) -> Iterator[TestName]:
        for index in range(bisect_left(self._by_text, (start,)), len(self._by_text)):
            text, name = self._by_text[index]
            if not text.startswith(start):
                return
            yield name

    def has_match(self, selector: Selector) -> bool:
        if any(name.partition(' ')[0] in self.idle for name in selector.tests):
            return True
        starts = (*map(fixed_start, selector.test_globs), *selector.exact_tests)
        return any(selector.matches_test(x) for start in starts for x in self._starting_with(start))


def check_selectors(policy: Policy, systems: Systems, tests: Tests | None, found: Report) -> None:
    """`tests` are all that the site has, where they are known."""

    def report_entries(owner: Rule | Pool) -> None:
        for miss in _idle_entries(owner.selector, systems, tests):
            place = Place(owner.file, owner.line, names=miss.names)
            found.add(
                'matches-nothing', owner.name, f'this entry matches nothing: {miss.why}', place
            )

    # The advice for a test that is gone does no harm, and goes away with the test's records.
    for rule in policy.without_advice().rules:
        if miss := _why_nothing(rule.selector, systems, tests):
            place = Place(rule.file, rule.line, names=miss.names)
            found.add('matches-nothing', rule.name, f'this rule matches nothing: {miss.why}', place)
        else:
            report_entries(rule)
    pools = policy.quotas.pools if policy.quotas else ()
    for index, pool in enumerate(pools):
        miss = _why_nothing(pool.selector, systems, tests)
        if reason := miss.why if miss else _why_shadowed(pool, pools[:index], systems):
            found.add(
                'matches-nothing',
                pool.name,
                f'the pool {pool.name!r} gets no job: {reason}',
                Place(pool.file, pool.line),
            )
        else:
            report_entries(pool)


class _Miss(NamedTuple):
    why: str
    names: tuple[str, ...] = ()  # These values of the selector match nothing, each in quotes.


def _why_nothing(selector: Selector, systems: Systems, tests: Tests | None) -> _Miss | None:
    def none_of(kind: str, wanted: frozenset[str], known: Collection[str]) -> _Miss:
        hint = suggestion(min(wanted), known) or ' Correct it, or remove the entry.'
        names = tuple(map(repr, sorted(wanted)))
        return _Miss(f'no {kind} matches {", ".join(names)}.{hint}', names)

    environs, partitions = (
        systems.environs,
        systems.partitions(selector._replace(features=frozenset(), schedulers=frozenset())),
    )
    if selector.partitions and not partitions:
        same = [name for name in environs if name.partition(':')[2] in selector.partitions]
        return (
            none_of('system:partition', selector.partitions, environs)
            if not same
            else _Miss(f'partitions are named with their system. Did you mean {same[0]!r}?')
        )
    if selector.schedulers and not systems.partitions(selector._replace(features=frozenset())):
        known = {scheduler for name in partitions for scheduler in systems.scopes[name].schedulers}
        return none_of("partition's scheduler", selector.schedulers, known)
    if selector.features and not systems.partitions(selector):
        known = {feature for name in partitions for feature in systems.scopes[name].features}
        return none_of("partition's feature", selector.features, known)
    if selector.environs and not any(systems.pairs(selector)):
        return none_of(
            'environment there',
            selector.environs,
            {name for p in partitions for name in environs[p]},
        )
    if (
        selector.tags
        and tests
        and not any(t in tests.tags or tests.may_use(t) for t in selector.tags)
    ):
        return none_of("test's tag", selector.tags, tests.tags)
    if selector.tests and tests and not tests.has_match(selector):
        miss = none_of('test', selector.tests, tests.texts)
        bases = sorted(selector.tests.intersection(tests.classes))
        hint = (
            f'{bases[0]!r} is only a base of tests. Write classes: [{bases[0]}].' if bases else ''
        )
        return miss._replace(why=hint or miss.why)
    if selector.classes and tests and selector.classes.isdisjoint(tests.classes):
        return none_of("test's class or base", selector.classes, tests.classes)
    return None


def _idle_entries(selector: Selector, systems: Systems, tests: Tests | None) -> Iterator[_Miss]:
    """Find the entries that match nothing, in a selector whose other entries do."""
    for field in ('partitions', 'schedulers', 'features', 'environs', 'tags', 'classes'):
        entries: frozenset[str] = getattr(selector, field)
        for entry in sorted(entries) if len(entries) > 1 else ():
            alone: dict[str, Any] = {field: frozenset([entry])}
            yield from filter(None, [_why_nothing(Selector(**alone), systems, tests)])
    for entry in sorted(selector.tests) if len(selector.tests) > 1 else ():
        globs, exact = (x & {entry} for x in (selector.test_globs, selector.exact_tests))
        alone = {'test_globs': globs, 'exact_tests': exact}
        yield from filter(None, [_why_nothing(Selector(**alone), systems, tests)])


def _why_shadowed(pool: Pool, earlier: Sequence[Pool], systems: Systems) -> str:
    own = pool.selector
    wider = [
        other
        for other in earlier
        if other.selector.phase in (None, own.phase)
        and (not other.selector.tags or (own.tags and own.tags <= other.selector.tags))
        and (not other.selector.classes or (own.classes and own.classes <= other.selector.classes))
        and (not other.selector.tests or (own.tests and own.tests <= other.selector.tests))
    ]
    covered = (
        any(
            o.selector.matches_partition(systems.scopes[partition])
            and o.selector.matches_environ(name)
            for o in wider
        )
        for partition, name in systems.pairs(own)
    )
    return (
        f'they all join an earlier pool, such as {wider[0].name!r}. Move it up.'
        if wider and all(covered)
        else ''
    )


def check_settings(
    policy: Policy, declared: Iterable[tuple[str, tuple[str, ...]]], found: Report
) -> None:
    """Check the settings against a whole site, since a rule may be meant for any partition."""
    keys: dict[str, set[str]] = {}
    supplied = (entry for rule in policy.rules for entry in rule.settings.templates.items())
    for name, texts in (*declared, *supplied):
        keys.setdefault(name, set()).update(keys_of(texts))
    keys.setdefault(LAYOUT, set(LAYOUT_KEYS))
    keys.setdefault(BINDING, set(BINDING_KEYS))
    for name in {name for rule in policy.rules for name in rule.settings.portable or ()}:
        keys.setdefault(name, set()).update(PORTABLE_KEYS[name])
    aliased = {key for rule in policy.rules for key in rule.settings.aliases}
    for rule in policy.rules:
        for setting, message in _idle_settings(rule, keys, aliased):
            place = Place(rule.file, rule.line, names=('.'.join(setting),))
            found.add('no-effect', setting[0], message, place)
    if policy.quotas:
        _check_pools(policy.quotas, found)


def _idle_settings(
    rule: Rule, keys: Mapping[str, set[str]], aliased: set[Key]
) -> Iterator[tuple[tuple[str, ...], str]]:
    """Give each setting that has no effect, as its name and perhaps its key, with a message."""
    for name in sorted(rule.settings.defaults.keys() - keys.keys() - {name for name, _ in aliased}):
        hint = suggestion(name, keys) or ' Add a template, or set portable.'
        yield (
            (name,),
            f'the default for {name!r} has no effect: no partition has that resource.{hint}',
        )
    for name, values in rule.settings.defaults.items():
        for key in sorted(values.keys() - keys[name] if keys.get(name) else ()):
            if (name, key) not in {*aliased, MAX}:
                hint = suggestion(key, keys[name]) or ' Correct it, or add an alias.'
                yield (
                    (name, key),
                    f'the default {name}.{key} has no effect: no template uses it.{hint}',
                )
    for name, key in ((b.resource, key) for b in rule.settings.overrides for key in b.values):
        if (name, key) not in {*aliased, *ALWAYS_OFFERED} and key not in keys.get(name, ()):
            known = [f'{own}.{k}' for own in keys for k in keys[own]] + [
                *map('.'.join, ALWAYS_OFFERED)
            ]
            hint = suggestion(f'{name}.{key}', known) or ' Add a template, or set portable.'
            yield (
                (name, key),
                f'the override {name}.{key} has no effect: no template uses it.{hint}',
            )
    for name, key in rule.settings.aliases.values():
        if key not in keys.get(name, ()):
            hint = suggestion(key, keys.get(name, ())) or ' Correct it.'
            yield (
                (name, key),
                f'the alias to {name}.{key} has no effect: no template uses that key.{hint}',
            )
    if rule.has_idle_action:
        yield (
            ('over_limit',),
            "over_limit has no effect: it is for its own rule's limits. Move it to the rule that "
            'has them.',
        )


def _check_pools(quotas: Quotas, found: Report) -> None:
    for pool, share in zip(quotas.pools, quotas.shares, strict=False):
        place = Place(pool.file, pool.line)
        for name, most in pool.max.items():
            if name not in quotas.capacity and most > pool.deserved.get(name, most):
                message = (
                    f'the pool {pool.name!r} can never reach its max of {name}: there is no '
                    f'capacity to borrow from. Add {name} to quotas.capacity.'
                )
                found.add('no-effect', pool.name, message, place._replace(names=(name,)))
        if pool.weight and not any(share.deserved.values()):
            message = (
                f'the weight of the pool {pool.name!r} gives it nothing: other pools are '
                'guaranteed the whole capacity. Raise the capacity.'
            )
            found.add('no-effect', pool.name, message, place)
