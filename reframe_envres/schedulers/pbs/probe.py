"""Read the memory of a PBS job exactly, through a helper that the job starts."""

import re
from contextlib import suppress
from pathlib import Path

from ...files import read_at_most
from ...model.units import KIB, MIB
from ..commands import ClusterError
from ..control import MEMORY_PROBE, MemoryProbe
from ..dialect import HELPER_FILE
from ..status import AccountingMethod, JobRef, KernelReading, Usage
from .commands import PbsCommands
from .jobs import chunks_by_host, read_jobs, read_node_memory

_HELPER_SECONDS = 6
_HELPER = """
file=${0%.sh}.memory
while kill -0 "$1"; do
    read -r line <"$file" && [ "$line" = '?' ] && line=$(measure PBS_JOBID) && echo "$line" >"$file"
    sleep 1
done
"""
# It reads less often as the job ages, and not at all in a job of several hosts.
_SAMPLER = """
[ "$(sort -u "$PBS_NODEFILE" | wc -l)" -eq 1 ] || exit
start=$(date +%s) pause=1
while sleep $pause && kill -0 "$1"; do
    now=$(date +%s)
    kib=$(measure PBS_JOBID) && echo "$now $kib" >>"${0%.sh}"
    pause=$((1 + (now - start) / 8))
    pause=$((pause < 120 ? pause : 120))
done
"""
_MAX_BYTES = 16 * MIB


class PbsProbe(MemoryProbe):
    def __init__(self, pbs: PbsCommands) -> None:
        self._pbs = pbs

    def prepare(self, job: JobRef) -> None:
        """PBS can't start a command in a running job, so the job starts a helper that waits."""
        with suppress(OSError):  # Then `measure` gets no answer, and says so.
            _probe_file(job, '.sh').write_text(MEMORY_PROBE.read_text() + _HELPER)
            _probe_file(job, '.memory').write_text('\n')

    def method(self) -> AccountingMethod:
        caveat = 'PBS may count a shared page once for each process'
        return AccountingMethod(caveat, may_miss_processes=True)

    def prepare_kernel_reading(self, job: JobRef, interval: float) -> None:
        """PBS counts only the job's session, which the ranks of MPICH leave."""
        with suppress(OSError):  # The record then says that there is no reading.
            _probe_file(job, '.peak').write_text('')
            _probe_file(job, '.peak.sh').write_text(MEMORY_PROBE.read_text() + _SAMPLER)

    def kernel_reading(self, job: JobRef) -> KernelReading | None:
        try:
            text = read_at_most(_probe_file(job, '.peak'), _MAX_BYTES) or b''
        except OSError:
            return None
        lines = re.findall(rb'^(\d{1,12}) (\d{1,16})$', text, re.MULTILINE)
        samples = tuple((int(when), int(kib) * KIB) for when, kib in lines)
        return KernelReading((), False, samples, is_of_all_processes=True) if samples else None

    def measure(self, job: JobRef, usage: Usage, limit: float) -> int | None:
        """Read the memory on the job's first host, and divide it by the job's chunks there."""
        found = read_jobs(self._pbs.qstat([job], subjobs=True)).get(job.id, {})
        if found.get('job_state') not in ('R', 'B'):
            return None
        first, *others = chunks_by_host(found).values() or [1]
        used = self._ask_helper(_probe_file(job, '.memory')) * KIB // first
        if others and used <= limit < usage.now:
            raise ClusterError("only the first of a job's hosts can be read exactly.")
        return used

    def _ask_helper(self, file: Path) -> int:
        # We ask in a file that exists, because NFS may hide a new one for a minute.
        try:
            file.write_text('?\n')
            for _ in range(_HELPER_SECONDS * 5):
                if (answer := file.read_text()).endswith('\n') and answer.strip().isdecimal():
                    return int(answer)
                if self._pbs.commands.closed.wait(0.2):
                    break
        except OSError as error:
            raise ClusterError(f'cannot use {file}: {error.strerror}.') from None
        raise ClusterError(f'our helper in the job gave no measurement within {_HELPER_SECONDS} s.')

    def node_memory(self) -> dict[str, int]:
        return (
            read_node_memory(self._pbs.commands.run('pbsnodes', '-av'))
            if not self._pbs.is_torque
            else {}
        )


def _probe_file(job: JobRef, suffix: str) -> Path:
    return Path(job.folder, HELPER_FILE.format(phase=job.phase) + suffix)
