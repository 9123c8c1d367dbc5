"""From a request to its resolution."""

from .diagnostics import Findings
from .dialects import Dialect
from .request import Request
from .resolution import Resolution
from .templates import check_option_text


def resolve(request: Request, dialect: Dialect, findings: Findings) -> Resolution:
    for line in request.lines:
        with findings.catching(line.origin.layer.label, line):
            check_option_text(line.text)
    draft = dialect.merge(request, findings)
    header, arguments = draft.render(dialect.prefix, dialect.spell)
    return Resolution(header, arguments, draft.directives(), tuple(findings))
