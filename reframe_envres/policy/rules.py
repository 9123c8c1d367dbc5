"""A checked policy has rules, and they give each job its settings."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

from ..model import layout
from ..model.advice import AdviceRule
from ..model.codes import Level
from ..model.findings import Finding, Findings
from ..model.forecast import LIVE
from ..model.job import PER_CPU, SIZE, Key
from ..model.layers import Binding, Line
from ..model.layout import LAYOUT
from ..model.resources import Limit, NodeSize, Resource, Topology
from ..model.selectors import Scope, Selector, TestName
from ..model.templates import TEST_VALUE
from .index import SelectorIndex
from .pools import Quotas

if TYPE_CHECKING:
    from ..schedulers.snapshot import Snapshot


class Action(Enum):
    ERROR = 'error'
    SKIP = 'skip'
    CLAMP = 'clamp'


class GiveUpTime(NamedTuple):
    """This is the value of one key of a rule's give_up."""

    seconds: int
    rule: str


@dataclass(frozen=True, eq=False)
class Settings:
    """This is what one rule says, or all the rules that match a job.

    None is what no rule has set.
    """

    defaults: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    limits: Mapping[Resource, Limit | None] = field(default_factory=dict)
    over_limit: Mapping[Resource, Action] = field(default_factory=dict)
    aliases: Mapping[Key, Key] = field(default_factory=dict)
    growth: Mapping[str, float] = field(default_factory=dict)
    portable: frozenset[str] | None = None  # These are keys of PORTABLE_KEYS.
    templates: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    oversubscription: bool | None = None
    cluster: 'Snapshot | str | None' = None  # As text, it is LIVE or else '' for no cluster.
    node: NodeSize = field(default_factory=NodeSize)
    topology: Topology = field(default_factory=Topology)
    options: tuple[Line, ...] = ()  # The alternatives of first_fit are among them.
    overrides: tuple[Binding, ...] = ()
    memory_per: str | None = None
    default_is_per_cpu: bool | None = None  # The default of memory.per_cpu came after memory.size.
    give_up: Mapping[str, GiveUpTime | None] = field(default_factory=dict)
    advice: tuple[AdviceRule, ...] = ()
    resize: bool | None = None

    def followed_by(self, later: 'Settings') -> 'Settings':
        """Merge mappings key by key and join lists. Of single values, the later one wins."""
        merged: dict[str, Any] = {}
        for name, new in vars(later).items():
            old = getattr(self, name)
            if isinstance(new, NodeSize | Topology):
                merged[name] = new.filled_from(old)
            elif isinstance(new, Mapping):
                merged[name] = {**old, **new}
            elif type(new) is tuple:
                merged[name] = old + new
            else:
                merged[name] = old if new is None else new
        for resource, values in later.defaults.items():
            if values:  # An empty mapping cancels the earlier defaults.
                earlier = self.defaults.get(resource, {})
                own = layout.with_one_part(values) if resource == LAYOUT else values
                merged['defaults'][resource] = {**earlier, **own}
        memory = later.defaults.get(SIZE[0], {})
        if SIZE[1] in memory or PER_CPU[1] in memory:
            merged['default_is_per_cpu'] = SIZE[1] not in memory
        return Settings(**merged)

    def may_have_relative_gpus(self) -> bool:
        bound = (*self.defaults.values(), *(binding.values for binding in self.overrides))
        texts = (*(line.text for line in self.options), *chain(*self.templates.values()))
        return layout.may_have_relative_gpus(bound, texts)

    @property
    def manages_memory(self) -> bool:
        """Tell whether the site has asked us to look after memory. Only then may we stop a job."""
        name = SIZE[0]
        is_overridden = any(binding.resource == name for binding in self.overrides)
        is_set = is_overridden or self.defaults.get(name)
        return bool(name in (self.portable or ()) or self.oversubscription or is_set)


class Rule(NamedTuple):
    selector: Selector
    settings: Settings
    name: str  # An example is 'envres.yaml, rule 1'.
    file: str = ''
    line: int | None = None
    has_idle_action: bool = False  # The rule has over_limit, but no limits.


def combined(rules: Iterable[Rule], phase: str = 'run') -> Settings:
    settings = Settings()
    for rule in rules:
        own = rule.settings
        # A size or a layout that was meant for a test's run may not suit its build.
        if phase != (rule.selector.phase or 'run') and (own.overrides or LAYOUT in own.defaults):
            defaults = {name: values for name, values in own.defaults.items() if name != LAYOUT}
            own = replace(own, defaults=defaults, overrides=(), advice=())
        settings = settings.followed_by(own)
    return settings


class Watchdog(NamedTuple):
    interval: int = 5  # On a cluster, it samples every so many seconds.
    trusts_scheduler: bool = False


class Recording(NamedTuple):
    path: str
    interval: int
    adds_to_perflog: bool = False
    may_spare_samples: bool = False  # The site has not set the interval itself.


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
        known = self._settings
        if not self._names_tests:
            scope = scope._replace(test=TestName())
        if scope not in known:
            matching = self._index.matching(scope)
            key = (scope.phase, *matching)
            if key not in known:
                known[key] = combined((self.rules[index] for index in matching), scope.phase)
            known[scope] = known[key]
        return known[scope]

    def rules_for(self, scope: Scope) -> list[Rule]:
        return [self.rules[index] for index in self._index.matching(scope)]

    def with_only(self, settings: Settings, phase: str) -> 'Policy':
        """Give a policy with no other settings than these, to try them out on one job."""
        return replace(self, rules=(Rule(Selector(phase=phase), settings, ''),))

    def asks_scheduler(self) -> bool:
        return any(rule.settings.cluster == LIVE for rule in self.rules)

    def may_shape_tests(self) -> bool:
        """Tell whether a rule may give a test its layout, or its number of GPUs."""
        return self._may_shape

    @cached_property
    def _may_shape(self) -> bool:
        def may_shape(settings: Settings) -> bool:
            names = (*settings.defaults, *(binding.resource for binding in settings.overrides))
            return LAYOUT in names or settings.may_have_relative_gpus()

        return any(may_shape(rule.settings) for rule in self.without_advice().rules)

    @cached_property
    def test_values(self) -> frozenset[str]:
        """Give the names that the rules use in {test.NAME}."""
        settings = (rule.settings for rule in self.without_advice().rules)
        texts = (repr((x.defaults, x.overrides, x.options, x.templates)) for x in settings)
        return frozenset(name for text in texts for name in TEST_VALUE.findall(text))

    def without_advice(self) -> 'Policy':
        return self._unadvised

    @cached_property
    def _unadvised(self) -> 'Policy':
        rules = tuple(rule for rule in self.rules if not rule.settings.advice)
        return replace(self, rules=rules) if len(rules) < len(self.rules) else self

    @cached_property
    def _names_tests(self) -> bool:
        return any(rule.selector.tests or rule.selector.classes for rule in self.rules)

    @cached_property
    def _index(self) -> SelectorIndex:
        return SelectorIndex([rule.selector for rule in self.rules])

    def finding(
        self,
        code: str,
        subject: str,
        message: str,
        usual: Level | None = None,
        about: Iterable[object] = (),
    ) -> Finding:
        """Make a finding, at the level that this policy gives to it."""
        findings = Findings(self.levels)
        return findings.add(code, subject, message, about, findings.level_of(code, subject, usual))

    def refuses(self, code: str, subject: str) -> bool:
        """Tell whether such a finding fails or skips its test under this policy."""
        return self.finding(code, subject, '').refuses

    def followed_by(self, later: 'Policy') -> 'Policy':
        """The later rules follow these, and each other section replaces its namesake."""
        sections = {
            name: value
            for name, value in vars(later).items()
            if value is not None and name != 'rules' and not name.startswith('_')
        }
        return replace(self, rules=self.rules + later.rules, **sections)
