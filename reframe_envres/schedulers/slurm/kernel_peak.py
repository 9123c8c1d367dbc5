"""Let a job read the kernel's high-water mark of its memory, which is gone once the job has ended.

The job's script sources a file of ours. In a job that has a cgroup, that file starts a sampler and
sets a trap for the script's exit. Both write to a file in the stage folder, which we read later.
"""

import math
import os
import re
import shlex
import time
from contextlib import suppress
from pathlib import Path

from ...files import read_at_most
from ...model.units import MIB
from ..dialect import HELPER_FILE
from ..status import JobRef, KernelReading

JOB_CGROUP = Path(__file__).with_name('job_cgroup.sh')
# With these options, a step of ours runs on each node, and takes nothing from the job's own.
STEP_NAME = 'envres-memory'
STEP_OPTIONS = (
    *('--overlap', '--mem=0', '--gres=none', '--cpus-per-task=1', '--cpu-bind=none', '--mpi=none'),
    *('--ntasks-per-node=1', '--input=none', f'--job-name={STEP_NAME}'),
)
_HELPER = Path(__file__).with_name('kernel_peak.sh')
_MAX_BYTES = 64 * MIB  # This holds a sample each second for two weeks.
_FRESH = 30  # A sampler whose last line is older than this many seconds may have been killed.


def prepare(job: JobRef, interval: float) -> None:
    figures = _figures_of(job)
    helper = f'LD_PRELOAD= /bin/sh {shlex.quote(f"{figures}.sh")}'
    # The braces hide the trace of `set -x`, and the colon keeps the script's exit status.
    at_exit = f'{{ {helper} end >>{shlex.quote(str(figures))} || :; }} >/dev/null 2>&1'
    start = (
        f'[ -z "$(trap -p EXIT)" ] && {helper} start $$ {math.ceil(interval)} '
        f'</dev/null >/dev/null && trap {shlex.quote(at_exit)} EXIT\n'
    )
    options = f'step_options={shlex.quote(" ".join(STEP_OPTIONS))}\n'
    with suppress(OSError):  # The record then says that there is no reading.
        figures.write_text('')  # It has to exist now, because NFS may hide a new file for a minute.
        Path(f'{figures}.sh').write_text(options + JOB_CGROUP.read_text() + _HELPER.read_text())
        figures.with_suffix('.start').write_text(start)


def read(job: JobRef) -> KernelReading | None:
    try:
        text = (read_at_most(_figures_of(job), _MAX_BYTES) or b'').decode(errors='replace')
    except OSError:
        return None
    # A job that has been requeued has started several times. Only its last start has ended well.
    starts = list(re.finditer(r'^nodes (\d{1,9})$', text, re.MULTILINE))
    if not starts:
        return None
    nodes, text = int(starts[-1][1]), text[starts[-1].end() :]
    samples = re.findall(r'^sample (\d{1,12}) (\d{1,20}) (\d{1,20})$', text, re.MULTILINE)
    peaks = [int(peak) for peak in re.findall(r'^peak ([1-9]\d{0,19})$', text, re.MULTILINE)]
    so_far = max((int(peak) for _, _, peak in samples), default=0)
    return KernelReading(
        peaks=tuple(peaks or filter(None, [so_far])),
        is_whole=0 < nodes == len(peaks),
        samples=tuple((int(when), int(held)) for when, held, _ in samples),
    )


def is_being_read(job: JobRef) -> bool:
    """Tell whether a job of one node has lately noted its mark. This reads only the file's ends."""
    try:
        # The job could have put a pipe there, and opening that must not wait.
        with open(os.open(_figures_of(job), os.O_RDONLY | os.O_NONBLOCK), 'rb') as file:
            size = file.seek(0, os.SEEK_END)
            head, tail = (os.pread(file.fileno(), 100, at) for at in (0, max(0, size - 100)))
    except OSError:
        return False
    last = re.search(rb'\nsample (\d{1,12}) \d+ [1-9]\d*\n\Z', tail)
    return bool(head.startswith(b'nodes 1\n') and last and abs(time.time() - int(last[1])) < _FRESH)


def _figures_of(job: JobRef) -> Path:
    return Path(job.folder, f'{HELPER_FILE.format(phase=job.phase)}.peak')
