"""What the plugin knows in this ReFrame process."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from ..policy.model import Policy, Scope


@dataclass
class Session:
    policy: Policy = field(default_factory=Policy)
    retries: bool = False  # --max-retries
    # By test and scope: how many attempts died for lack of 'memory' and of 'time'.
    deaths: dict[tuple[str, Scope], Counter[str]] = field(
        default_factory=lambda: defaultdict(Counter)
    )


current = Session()
