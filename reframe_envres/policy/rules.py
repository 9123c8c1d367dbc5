"""A checked policy, and the settings that its rules give to one job."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import TYPE_CHECKING, NamedTuple

from ..model.cluster import NodeSize
from ..model.diagnostics import Diagnostic, Findings, Severity
from ..model.job import Key, Scope, Selector
from ..quota.shares import Quotas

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

    def __hash__(self) -> int:
        return id(self)  # enough for a cache, as a policy hands out few

    def followed_by(self, later: 'Settings') -> 'Settings':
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
        )


class Rule(NamedTuple):
    selector: Selector
    settings: Settings
    name: str  # such as 'envres.yaml, rule 1'
    file: str
    line: int | None
    has_idle_action: bool  # over_limit, with no limits


def combined(rules: Iterable[Rule]) -> Settings:
    settings = Settings()
    for rule in rules:
        settings = settings.followed_by(rule.settings)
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
    levels: Mapping[str, Severity] | None = None
    quotas: Quotas | None = None
    watchdog: Watchdog | None = None
    record: Recording | None = None
    _settings: dict[object, Settings] = field(default_factory=dict, init=False, compare=False)

    def settings_for(self, scope: Scope) -> Settings:
        """Jobs that match the same rules get the same object, by which later work is shared."""
        known = self._settings
        if scope not in known:
            matching = tuple(rule for rule in self.rules if rule.selector.matches(scope))
            known[scope] = known.get(matching) or known.setdefault(matching, combined(matching))
        return known[scope]

    def diagnostic(
        self, code: str, subject: str, message: str, usual: Severity | None = None
    ) -> Diagnostic:
        """A finding, at the level that this policy gives to it."""
        return Diagnostic(code, subject, message, Findings(self.levels).level(code, subject, usual))

    def followed_by(self, later: 'Policy') -> 'Policy':
        """The later rules follow these, and each other section replaces its namesake."""
        sections = {
            name: value
            for name, value in vars(later).items()
            if value is not None and name not in ('rules', '_settings')
        }
        return replace(self, rules=self.rules + later.rules, **sections)
