"""What the plugin knows in this ReFrame process."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..policy.document import Problem
from ..policy.model import Policy
from ..policy.selectors import Scope

if TYPE_CHECKING:
    from ..quota.admission import Admission
    from .recording import Recorder


@dataclass
class Session:
    policy: Policy = field(default_factory=Policy)
    # For the command line, which may bring its own policy, and goes on after a wrong one.
    policy_is_final: bool = False
    policy_problems: list[Problem] | None = None
    enabling_files: set[str] = field(default_factory=set)
    retries: bool = False  # --max-retries
    # By test and scope: how many attempts died for lack of 'memory' and of 'time'.
    deaths: dict[tuple[str, Scope], Counter[str]] = field(
        default_factory=lambda: defaultdict(Counter)
    )
    admission: 'Admission | None' = None
    recorder: 'Recorder | None' = None
    # By pool: the seconds that each held job waited.
    waits: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))


current = Session()
