"""With the `local` backend and the `srunalloc` launcher, srun makes the allocation."""

import re

from ...model.allocation import Allocation
from ...model.findings import Findings
from ...model.forecast import Forecast
from ...model.job import Request
from ...model.layers import Layer, Line
from ...model.layout import LAYOUT
from ...model.units import spell_clock
from ..dialect import Dialect, Effective
from ..header import Entry, Header
from ..nodes import NodeLookup
from . import merging, parsing, table, values
from .dialect import SlurmDialect
from .relative import RelativeAmounts


class SrunAllocDialect(SlurmDialect):
    """The job's options are the launcher's, which we read as we read those of sbatch."""

    syntax = SlurmDialect.syntax._replace(parses_header=False)

    def merge(self, request: Request, findings: Findings, nodes: NodeLookup | None) -> Header:
        """ReFrame's launcher passes on a job's own options, but not its resources."""
        job = request.job
        added = [line for line in request.lines if _is_from_outside(line)]
        for line in request.lines:
            if line.origin.resource and line not in added and line.text[:1] != '#':
                findings.add(
                    'dropped-request',
                    line.origin.resource,
                    f'{line} does not reach srun, because the srunalloc launcher passes on no '
                    "resources. Put it into job.options, or use the policy's portable resources.",
                    [line],
                )
        words = list(job.launcher_options)
        # The launcher writes the job's name, and then its time.
        for index, word in enumerate(words[:2]):
            if job.time_limit and _seconds(word) not in (None, int(job.time_limit)):
                # The policy may have changed it.
                words[index] = f'--time={spell_clock(int(job.time_limit))}'
        own = [
            line
            for line in request.lines
            if line.origin.layer >= Layer.JOB_OPTIONS and not line.origin.resource
        ]
        texts = [*words, *(line.text for line in added)]
        as_script = request._replace(
            job=job._replace(access=(), access_in_submit=False),
            lines=(*own, *added),
            preamble=tuple(f'{table.PREFIX} {text}' for text in texts),
        )
        # srun has options that sbatch lacks, so what looks wrong to us may be right.
        header = parsing.read(as_script, Findings())
        if added or any(map(values.relative_amounts, header.options)):
            merging.normalise(header, Findings())
            merging.merge(header, job, Findings())
            if nodes:
                RelativeAmounts(header, nodes).compute(findings)
        for entry in header.entries:
            entry.lines = [line.removeprefix(f'{table.PREFIX} ') for line in entry.lines]
            entry.on_command_line = True
            for option in entry.options:
                option.on_command_line = True
        header.entries.append(Entry(list(request.preamble)))
        return header

    def allocation(self, header: Header, request: Request, forecast: Forecast) -> Allocation:
        return super().allocation(header, request, forecast)._replace(can_query=False)

    def effective(self, request: Request) -> Effective | None:
        """We compare the plain lines, because srun has options that sbatch lacks."""
        return Dialect.effective(self, request)


def _is_from_outside(line: Line) -> bool:
    origin = line.origin
    return line.text[:1] != '#' and (
        origin.portable
        or origin.is_override
        or origin.is_policy_option
        or origin.resource == LAYOUT
    )


def _seconds(word: str) -> int | None:
    found = re.fullmatch(r'--time=(\d+):(\d+):(\d+)', word)
    return int(found[1]) * 3600 + int(found[2]) * 60 + int(found[3]) if found else None
