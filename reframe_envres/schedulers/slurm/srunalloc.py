"""The `local` backend with the `srunalloc` launcher: srun makes the allocation."""

import re

from ...model.allocation import Measurement
from ...model.findings import Findings
from ...model.forecast import Forecast
from ...model.job import Request
from ...model.layers import Layer, Line
from ...model.units import spell_clock
from ..base import Scheduler
from ..header import Entry, Header
from ..sizer import Sizer
from . import Slurm, merging, parsing, values


class SrunAlloc(Slurm):
    """Its options are the launcher's, which we read as we read sbatch's."""

    name = 'srunalloc'
    reads_directives = False
    reading = Scheduler.reading  # srun has options that sbatch lacks

    def protect(self, text: str) -> str:
        return text

    def merge(self, request: Request, findings: Findings, sizer: Sizer | None = None) -> Header:
        """ReFrame's launcher passes on a job's own options, but not its resources."""
        job = request.job
        added = [line for line in request.lines if _is_from_outside(line)]
        for line in request.lines:
            if line.origin.resource and line not in added and line.text[:1] != '#':
                findings.add(
                    'dropped-request',
                    line.origin.resource,
                    f'{line} does not reach srun, as the srunalloc launcher passes on no '
                    "resources. Put it into job.options, or use the policy's portable resources.",
                )
        words = list(job.launcher_options)
        for index, word in enumerate(words[:2]):  # its name, and then its time
            if job.time_limit and _seconds(word) not in (None, int(job.time_limit)):
                words[index] = f'--time={spell_clock(int(job.time_limit))}'  # by the policy
        own = [
            line
            for line in request.lines
            if line.origin.layer >= Layer.JOB_OPTIONS and not line.origin.resource
        ]
        texts = [*words, *(line.text for line in added)]
        as_script = request._replace(
            job=job._replace(access=(), access_in_submit=False),
            lines=(*own, *added),
            preamble=tuple(f'{self.prefix} {text}' for text in texts),
        )
        # srun has options that sbatch lacks, so what looks wrong to us may be right.
        header = parsing.read(as_script, Findings())
        if added or any(map(values.relative_amounts, header.options)):
            merging.normalise(header, Findings())
            merging.merge(header, job, Findings())
            if sizer:
                self._amounts(header, sizer).work_out(findings)
        for entry in header.entries:
            entry.lines = [line.removeprefix(f'{self.prefix} ') for line in entry.lines]
            entry.on_command_line = True
            for option in entry.options:
                option.on_command_line = True
        header.entries.append(Entry(list(request.preamble)))
        return header

    def measure(self, header: Header, request: Request, forecast: Forecast) -> Measurement:
        measured = super().measure(header, request, forecast)
        measured.can_query = False  # ReFrame knows no job id
        return measured

    def claimed_kill(self, output: str, errors: str) -> None:
        return None

    def client(self, commands: object) -> None:  # type: ignore[override]
        return None


def _is_from_outside(line: Line) -> bool:
    origin = line.origin
    return line.text[:1] != '#' and (
        origin.portable or origin.is_override or origin.is_policy_option
    )


def _seconds(word: str) -> int | None:
    found = re.fullmatch(r'--time=(\d+):(\d+):(\d+)', word)
    return int(found[1]) * 3600 + int(found[2]) * 60 + int(found[3]) if found else None
