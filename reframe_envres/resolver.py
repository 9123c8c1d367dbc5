"""From a request to its resolution."""

from . import memory
from .dialects import Dialect
from .footprint import Footprint
from .limits import Limiter
from .quota.shares import Share, charge
from .request import Request
from .resolution import Directive, Resolution
from .templates import check_option_text


def resolve(
    request: Request, dialect: Dialect, limiter: Limiter, share: Share | None
) -> Resolution:
    findings = limiter.findings
    for line in request.lines:
        with findings.catching(line.origin.layer.label, line):
            check_option_text(line.text)
    draft = dialect.merge(request, findings)
    measured = limiter.apply(lambda: dialect.measure(draft, request))
    limits = memory.settle(request.memory, measured, dialect, findings)
    footprint = Footprint.of(measured)
    charged = charge(share, footprint, findings) if share else None
    header, arguments = draft.render(dialect.prefix, dialect.spell)
    return Resolution(
        header,
        arguments,
        draft.directives(dialect.prefix, dialect.spell) + _verbatim(request, dialect, header),
        request.left_out + draft.removed(),
        footprint,
        limits,
        charged,
        tuple(findings),
    )


def _verbatim(request: Request, dialect: Dialect, header: tuple[str, ...]) -> tuple[Directive, ...]:
    """Lines such as `#DW`, which take no part in the merge."""
    kept = (
        line for line in request.lines if dialect.is_verbatim(line.text) and line.text in header
    )
    return tuple(Directive(line.text, None, line.text, (line,)) for line in kept)
