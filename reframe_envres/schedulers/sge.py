"""Copy Grid Engine's lines unchanged, and add those of `access`, which ReFrame leaves out."""

from ..model.findings import Findings, joined
from ..model.job import Request
from ..model.layers import Layer
from .base import Scheduler
from .generic import Generic
from .header import Header
from .nodes import NodeLookup
from .parsing import as_emitted


class SgeDialect(Generic):
    syntax = Generic.syntax._replace(copied_prefix='#$')

    def merge(self, request: Request, findings: Findings, nodes: NodeLookup | None) -> Header:
        lines = {as_emitted(line, self.syntax.copied_prefix): line for line in request.lines}
        # A site's own backend may have written them.
        missing = {
            text: line
            for text, line in lines.items()
            if line.origin.layer is Layer.ACCESS and text not in request.preamble
        }
        if missing and request.job.keeps_access_private:
            findings.add(
                'dropped-request',
                'access',
                f"{joined(missing.values())} has no effect: ReFrame's SGE backend passes no access "
                'to qsub. Switch sched_access_in_submit off, to have it written into the script.',
                missing.values(),
            )
        elif missing:
            # Grid Engine takes the later of two options, so they go before those of the test.
            preamble = list(request.preamble)
            given = (index for index, text in enumerate(preamble) if text in lines)
            directives = sum(text.startswith('#') for text in preamble)
            preamble[(start := next(given, directives)) : start] = missing
            request = request._replace(preamble=tuple(preamble))
        return super().merge(request, findings, nodes)


SGE = Scheduler('sge', SgeDialect())
