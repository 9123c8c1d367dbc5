"""Read what squeue and scontrol say about the jobs that the controller holds."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from ...model.allocation import Granted
from ..status import End, Status
from . import gres, reasons, values
from .grants import Held, by_job, gpus_by_request
from .values import job_of

_STATUS_FIELDS = (
    *('JobArrayID', 'UserID', 'StateCompact', 'RestartCnt', 'Partition', 'QOS', 'Account'),
    *('TimeLimit', 'TimeUsed', 'tres-alloc', 'BatchHost', 'NumTasks', 'tres-per-node'),
    *('tres-per-job', 'tres-per-task', 'tres-per-socket', 'OverSubscribe', 'Reason'),
)
# From this release on, OverSubscribe is NO for every job, and a field of its own has exclusive use.
_EXCLUSIVE_SINCE = (26, 5)
RUNNING_FORMAT = '%A|%i|%D|%r'
_WAITING = frozenset(('PD', 'RD', 'RH', 'SE'))  # Such a job is pending, or is held after a requeue.
_FINISHED = frozenset(('COMPLETED', 'FAILED', 'OUT_OF_MEMORY', 'TIMEOUT'))
_CUT_OFF = frozenset(('BOOT_FAIL', 'CANCELLED', 'DEADLINE', 'NODE_FAIL', 'PREEMPTED'))
_UNSET = ('', '*', '(null)', 'N/A', 'NOT_SET', 'Partition_Limit', 'INVALID')
# These fields of `scontrol show job` hold an option's value as sbatch takes it.
_OPTIONS = {
    'Partition': '--partition',
    'QOS': '--qos',
    'Account': '--account',
    'Reservation': '--reservation',
    'TimeLimit': '--time',
    'TimeMin': '--time-min',
    'NumTasks': '--ntasks',
    'CPUs/Task': '--cpus-per-task',
    'MinMemoryNode': '--mem',
    'MinMemoryCPU': '--mem-per-cpu',
    'Features': '--constraint',
    'ReqNodeList': '--nodelist',
    'ExcNodeList': '--exclude',
    'Licenses': '--licenses',
    'CoreSpec': '--core-spec',
    'ThreadSpec': '--thread-spec',
}
_GPU_OPTIONS = {
    'TresPerJob': '--gpus',
    'TresPerTask': '--gpus-per-task',
    'CpusPerTres': '--cpus-per-gpu',
    'MemPerTres': '--mem-per-gpu',
}


class _Row(NamedTuple):
    """This is one line of a Listing."""

    id: str
    user: str
    state: str
    restarts: str
    partition: str
    qos: str
    account: str
    time: str
    time_used: str
    tres: str
    host: str
    tasks: str
    per_node: str
    per_job: str
    per_task: str
    per_socket: str
    sharing: str
    reason: str


class RunningPart(NamedTuple):
    """This is a running job, or a running task of an array, or a running component."""

    id: str
    job: str
    component: str
    nodes: str


class Listing(NamedTuple):
    """The fields for which we ask squeue about jobs, and how to read its answer."""

    release: tuple[int, ...] = ()  # This is that of squeue. It is empty if we could not find out.
    counts_gpus: bool = False  # We know that Slurm's totals have them.

    @property
    def fields(self) -> list[str]:
        is_new = self.release >= _EXCLUSIVE_SINCE
        return ['Exclusive' if is_new and x == 'OverSubscribe' else x for x in _STATUS_FIELDS]

    def statuses(self, text: str) -> dict[str, Status]:
        """An array or a heterogeneous job runs once any of its parts does."""
        parts = defaultdict(list)
        for row in _rows(text):
            parts[job_of(row.id)].append(row)
        whole = (
            row
            for rows in parts.values()
            for row in rows
            if row.state == 'R' and row.reason != 'Prolog'
            if '_' in row.id or all(x.state == 'R' for x in rows)
        )
        granted = by_job(map(self._held, whole), self.counts_gpus)
        return {job_id: _status(rows, granted.get(job_id)) for job_id, rows in parts.items()}

    def grants(self, text: str) -> dict[str, Granted]:
        """A job that has never started shows its request in the place of a grant."""
        started = (row for row in _rows(text) if row.host not in ('n/a', '') and row.state != 'PD')
        return by_job(map(self._held, started), self.counts_gpus)

    def _held(self, row: _Row) -> Held:
        whole_nodes = 'NODE' if self.release >= _EXCLUSIVE_SINCE else 'NO'
        is_exclusive = row.sharing in (whole_nodes, 'TOPO') if self.release else None
        nodes = values.read_tres(row.tres).get('node', 0)
        lists = row.per_node, row.per_job, row.per_task, row.per_socket
        gpus = gpus_by_request(nodes, row.tasks, *lists)
        return Held(row.id, row.partition, row.qos, row.time, row.tres, is_exclusive, gpus)


def read_owners(text: str) -> dict[str, str]:
    """Give the user id of each job in a Listing."""
    return {job_of(row.id): row.user for row in _rows(text)}


def _rows(text: str) -> Iterator[_Row]:
    for line in text.splitlines():
        cells = line.removesuffix('|').split('|', len(_STATUS_FIELDS) - 1)
        if len(cells) == len(_STATUS_FIELDS):
            yield _Row(*cells)


def read_running_parts(text: str) -> list[RunningPart]:
    """Read lines of the RUNNING_FORMAT. A job that is still in its prolog takes no step."""
    rows = re.findall(r'^(\d+)\|(\d+)(?:_\d+|\+(\d+))?\|(\d+)\|(?!Prolog)', text, re.MULTILINE)
    return [RunningPart(*row) for row in rows]


def _status(rows: list[_Row], granted: Granted | None) -> Status:
    states = {row.state for row in rows}
    if states <= _WAITING or rows[0].reason == 'Prolog':
        row = max(rows, key=_gravity)
        # The sums stand for the rest of the request, so that a change to it is noticed.
        request = {name: getattr(row, name) for name in ('partition', 'qos', 'account', 'time')}
        return Status(
            reasons.explain(row.reason),
            has_run=row.restarts != '0',
            request={**request, 'tres': row.tres},
            part=row.id.partition('_')[0],
        )
    is_whole = states == {'R'} and '_' not in rows[0].id
    # Only a job in its first minute is of interest, and squeue writes that time as 0:07.
    young = re.fullmatch(r'0:(\d\d)', rows[0].time_used) if is_whole else None
    return Status(is_running='R' in states, granted=granted, age=int(young[1]) if young else None)


def _gravity(row: _Row) -> tuple[bool, ...]:
    reason = reasons.explain(row.reason)
    return reason.is_hold, reason.never_clears, not reason.is_ordinary


def read_ends(text: str) -> dict[str, End]:
    """The lines have an id and a state. A job has ended once all of its parts have."""
    states = defaultdict(set)
    for part, state in re.findall(r'^(\d[^|]*)\|([A-Z_]+)', text, re.MULTILINE):
        states[job_of(part)].add(state)
    return {
        job_id: End(f'its state is {", ".join(sorted(own))}', own <= _FINISHED, 'DEADLINE' in own)
        for job_id, own in states.items()
        if own <= _FINISHED | _CUT_OFF
    }


def read_request(text: str) -> dict[str, str]:
    """Turn one job of `scontrol -o show job` into options that ask for no more than it does."""
    # A user's own text, such as the job's name, may look like fields. It stands before the
    # user's id, and from the command on. The lists of resources come after that again.
    line = text.strip().partition('\n')[0]
    head, _, tail = line[line.find(' UserId=') :].partition(' Command=')
    fields = dict(re.findall(r' ([\w/:]+)=(\S*)', head))
    fields |= re.findall(r' (TresPer\w+|\w+PerTres)=(\S*)', tail)
    fields = {name: value for name, value in fields.items() if value not in _UNSET}
    if 'Partition' not in fields:
        return {}
    given = {option: fields[name] for name, option in _OPTIONS.items() if name in fields}
    given |= _gpus(fields)
    if '--mem-per-gpu' in given:  # Slurm 22.05 shows its default per CPU beside that.
        given.pop('--mem-per-cpu', None)
        given.pop('--mem', None)
    # Slurm 26.05 has a field of its own for this, and OverSubscribe=NO for every job.
    if fields.get('Exclusive', 'NODE' if fields.get('OverSubscribe') == 'NO' else '') == 'NODE':
        given['--exclusive'] = ''
    return given | _layout(fields)


def _gpus(fields: dict[str, str]) -> dict[str, str]:
    def items(name: str) -> list[gres.Gres]:
        return list(map(gres.parse, gres.split(fields.get(name, ''))))

    def spelt(*parts: str | None) -> str:
        return ':'.join(filter(None, parts))

    given = {
        option: ','.join(spelt(g.type, g.amount or '1') for g in items(name) if g.name == 'gpu')
        for name, option in _GPU_OPTIONS.items()
    }
    given['--gres'] = ','.join(spelt(*item) for item in items('TresPerNode'))
    return {option: value for option, value in given.items() if value}


def _layout(fields: dict[str, str]) -> dict[str, str]:
    def number(name: str) -> int:
        return gres.number(fields.get(name, '').partition('-')[0])

    per_node, *_, per_core = fields.get('NtasksPerN:B:S:C', '0:*').split(':')
    threads = fields.get('ReqB:S:C:T', '*').rpartition(':')[2]
    counts = {
        '--ntasks-per-node': per_node,
        '--ntasks-per-core': per_core,
        '--threads-per-core': threads,
    }
    given = {option: text for option, text in counts.items() if gres.number(text)}
    if '--ntasks-per-core' not in given:
        given['--hint'] = 'multithread'  # Otherwise CR_ONE_TASK_PER_CORE would show in the field.
    # Of a range, NumNodes shows the top twice. Only the job's sums have the bottom.
    if most := fields.get('NumNodes', '').partition('-')[2]:
        sums = values.read_tres(fields.get('ReqTRES') or fields.get('TRES', ''))
        given['--nodes'] = f'{min(sums.get("node", 1), number("NumNodes"))}-{most}'
    if number('NumCPUs') < number('NumTasks') * number('CPUs/Task'):
        given['--overcommit'] = ''
    elif number('MinCPUsNode') > number('CPUs/Task') * (gres.number(per_node) or 1):
        given['--mincpus'] = fields['MinCPUsNode']
    return given
