"""A checked policy, and the settings that its rules give to one job."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ..model.findings import Finding, Findings, Level
from ..model.forecast import NodeSize
from ..model.job import PER_CPU, SIZE, Key
from ..model.layers import Binding, Line
from ..model.relative import Cap
from ..model.selectors import Scope, Selector, TestName
from .pools import Quotas

if TYPE_CHECKING:
    from ..schedulers.snapshot import Snapshot


class Action(Enum):
    ERROR = 'error'
    SKIP = 'skip'
    CLAMP = 'clamp'


class Limit(NamedTuple):
    amount: int
    action: Action
    rule: str  # such as 'envres.yaml, rule 1'


class GiveUpTime(NamedTuple):
    """One of the keys of a rule's give_up."""

    seconds: int
    rule: str


@dataclass(frozen=True)
class Settings:
    """Of one rule, or of all that match a job. None is what no rule has said."""

    defaults: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    limits: Mapping[str, Limit | None] = field(default_factory=dict)
    aliases: Mapping[Key, Key] = field(default_factory=dict)
    growth: Mapping[str, float] = field(default_factory=dict)
    portable: bool | None = None
    oversubscription: bool | None = None
    cluster: 'Snapshot | str | None' = None  # LIVE, or '' for none
    node: NodeSize = field(default_factory=NodeSize)
    options: tuple[Line, ...] = ()
    overrides: tuple[Binding, ...] = ()
    memory_per: str | None = None
    default_is_per_cpu: bool | None = None  # memory.per_cpu came after memory.size
    give_up: Mapping[str, GiveUpTime | None] = field(default_factory=dict)

    def __hash__(self) -> int:
        return id(self)  # enough for a cache, as a policy hands out few

    def followed_by(self, later: 'Settings') -> 'Settings':
        memory = later.defaults.get(SIZE[0], {})
        defaults = {
            resource: {**self.defaults.get(resource, {}), **values} if values else {}
            for resource, values in later.defaults.items()
        }
        return Settings(
            {**self.defaults, **defaults},
            {**self.limits, **later.limits},
            {**self.aliases, **later.aliases},
            {**self.growth, **later.growth},
            self.portable if later.portable is None else later.portable,
            self.oversubscription if later.oversubscription is None else later.oversubscription,
            self.cluster if later.cluster is None else later.cluster,
            later.node.filled_from(self.node),
            self.options + later.options,
            self.overrides + later.overrides,
            later.memory_per or self.memory_per,
            SIZE[1] not in memory if {SIZE[1], PER_CPU[1]} & {*memory} else self.default_is_per_cpu,
            {**self.give_up, **later.give_up},
        )

    @cached_property
    def manages_memory(self) -> bool:
        """Whether the site has asked us to look after memory. Only then may we stop a job."""
        name = SIZE[0]
        is_overridden = any(binding.resource == name for binding in self.overrides)
        is_bound = is_overridden or self.defaults.get(name)
        return bool(self.portable or self.oversubscription or is_bound)

    @cached_property
    def caps(self) -> tuple[Cap, ...]:
        limits = self.limits.items()
        return tuple(Cap(kind, x.amount, f'the limit ({x.rule})') for kind, x in limits if x)


class Rule(NamedTuple):
    selector: Selector
    settings: Settings
    name: str  # such as 'envres.yaml, rule 1'
    file: str
    line: int | None
    has_idle_action: bool  # over_limit, with no limits


def combined(rules: Iterable[Rule], phase: str = 'run') -> Settings:
    settings = Settings()
    for rule in rules:
        own = rule.settings
        # A size that was meant for a test's run may starve its build.
        is_meant = not own.overrides or phase == (rule.selector.phase or 'run')
        settings = settings.followed_by(own if is_meant else replace(own, overrides=()))
    return settings


class Watchdog(NamedTuple):
    interval: int = 5  # seconds, on a cluster
    trusts_scheduler: bool = False


class Recording(NamedTuple):
    path: str
    interval: int


@dataclass(frozen=True)
class Policy:
    """A section that the document lacks is None."""

    rules: tuple[Rule, ...] = ()
    levels: Mapping[str, Level] | None = None
    quotas: Quotas | None = None
    watchdog: Watchdog | None = None
    record: Recording | None = None
    _settings: dict[object, Settings] = field(default_factory=dict, init=False, compare=False)

    def settings_for(self, scope: Scope) -> Settings:
        """Jobs that match the same rules get the same object, by which later work is shared."""
        known, by_name = self._settings, self._rules_by_name
        if not self._names_tests:
            scope = scope._replace(test=TestName())
        if scope not in known:
            names = ('', scope.test.class_name, *scope.test.shown)
            tried = sorted({index for name in names for index in by_name.get(name, ())})
            matching = [index for index in tried if self.rules[index].selector.matches(scope)]
            key = (scope.phase, *matching)
            if key not in known:
                known[key] = combined((self.rules[index] for index in matching), scope.phase)
            known[scope] = known[key]
        return known[scope]

    def with_only(self, settings: Settings, phase: str) -> 'Policy':
        """For trying out other settings on one job."""
        return replace(self, rules=(Rule(Selector(phase=phase), settings, '', '', None, False),))

    @cached_property
    def _names_tests(self) -> bool:
        return any(rule.selector.tests for rule in self.rules)

    @cached_property
    def _rules_by_name(self) -> dict[str, list[int]]:
        """A policy may have a rule for each test. Under '' are those that any test may match."""
        by_name = defaultdict(list)
        for index, (selector, *_) in enumerate(self.rules):
            has_wildcard = any(re.search(r'[*?[]', glob) for glob in selector.test_globs)
            for name in selector.tests if selector.tests and not has_wildcard else ['']:
                by_name[name].append(index)
        return by_name

    def finding(self, code: str, subject: str, message: str, usual: Level | None = None) -> Finding:
        """A finding, at the level that this policy gives to it."""
        return Finding(code, subject, message, Findings(self.levels).level_of(code, subject, usual))

    def followed_by(self, later: 'Policy') -> 'Policy':
        """The later rules follow these, and each other section replaces its namesake."""
        sections = {
            name: value
            for name, value in vars(later).items()
            if value is not None and name != 'rules' and not name.startswith('_')
        }
        return replace(self, rules=self.rules + later.rules, **sections)
