"""Read what qstat says about jobs."""

import re
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress

from ...model.allocation import Granted
from ...model.findings import Fault
from ...model.printing import brief
from ..status import Accounting, End, MemoryTotals, Part, Status, Usage
from . import reasons
from .values import seconds, size_of

ENDED, WAITING = ('C', 'F', 'X'), ('H', 'Q', 'W')
LIVING = (*WAITING, 'E', 'R', 'S', 'T')  # qselect knows these states on Torque too.
_ASKED = 'Resource_List.'


def read_jobs(text: str) -> dict[str, dict[str, str]]:
    """Give the attributes of each job in the output of `qstat -f`."""
    unfolded = text.replace('\n\t', '')
    blocks = re.split(r'^Job Id: *(\S+)', unfolded, flags=re.MULTILINE)
    return {
        job_id: dict(re.findall(r'^ +(\S+) = (.*)', block, re.MULTILINE))
        for job_id, block in zip(blocks[1::2], blocks[2::2], strict=True)
    }


def read_statuses(text: str) -> dict[str, Status]:
    statuses = {}
    for job_id, job in read_jobs(text).items():
        state = job.get('job_state', '')
        if state in WAITING:
            request = {f'-l {key.removeprefix(_ASKED)}': job[key] for key in job if _ASKED in key}
            statuses[job_id] = Status(
                reasons.explain(state, job.get('comment', '').strip()),
                has_run=job.get('run_count', '0') != '0',
                request={'-q': job.get('queue', ''), **request},
            )
        elif state not in ENDED:
            is_running = state in ('R', 'B')
            statuses[job_id] = Status(
                None, is_running, granted=_granted(job_id, job) if is_running else None
            )
    return statuses


def read_ends(text: str) -> dict[str, End]:
    ends = {}
    for job_id, job in read_jobs(text).items():
        if job.get('job_state') in ENDED:
            status = job.get('Exit_status') or job.get('exit_status')
            said = f'its comment is {brief(job["comment"].strip())}' if 'comment' in job else ''
            ran = f'its exit status is {status}' if status else 'it never ran'
            ends[job_id] = End(', and '.join(filter(None, (ran, said))), bool(status))
    return ends


def read_grants(text: str) -> dict[str, Granted]:
    """Any subjob that has started stands for its array."""
    found = ((job_id, _granted(job_id, job)) for job_id, job in read_jobs(text).items())
    return {re.sub(r'\[\d+\]', '[]', job_id): granted for job_id, granted in found if granted}


def _granted(job_id: str, job: Mapping[str, str]) -> Granted | None:
    """PBS lists what an exclusive job asked for, and not the rest of its vnodes."""
    placed = job.get('exec_vnode', '')
    if not placed or job.get('job_state') in WAITING:
        return None

    def total(*keys: str) -> int:
        """The vnodes have only what PBS's scheduler hands out, and the chunks have the rest.

        The job's totals would not do, because a queue's maximum counts as a default in them.
        """
        pattern = re.compile(rf'(?:^|:)(?:{"|".join(keys)})=(\d{{1,20}}[kmgt]?b?)')
        if amounts := pattern.findall(placed):
            return sum(map(size_of, amounts))
        chunks = re.findall(r'(?:^|\+)(?:(\d{1,9}):)?([^+]*)', job.get(f'{_ASKED}select', ''))
        return sum(int(n or 1) * size_of(x) for n, rest in chunks for x in pattern.findall(rest))

    limit, is_whole = None, 'excl' in job.get(f'{_ASKED}place', '')
    with suppress(KeyError, Fault):
        limit = seconds(job[f'{_ASKED}walltime'])
    return Granted(
        nodes=len(set(_nodes(job))),
        cpus=None if is_whole else total('ncpus'),
        gpus=None if is_whole else total('ngpus', 'gpus'),
        memory=total('mem') or None,
        counts_hosts=True,
        seconds=limit,
        is_exclusive=is_whole,
        partition=job.get('queue', ''),
        is_of_one_task='[' in job_id,
    )


def read_usage(text: str) -> dict[str, Usage]:
    jobs = read_jobs(text).items()
    return _usage({key: job for key, job in jobs if job.get('job_state') not in WAITING})


def _usage(jobs: Mapping[str, Mapping[str, str]]) -> dict[str, Usage]:
    """PBS gives the peak so far, summed over the job. Per node means per chunk."""
    usage: dict[str, Usage] = {}
    for job_id, job in jobs.items():
        parent = re.sub(r'\[\d+\]', '[]', job_id)
        with suppress(Fault):
            total = size_of(job.get('resources_used.mem', '0'))
            used, fewest = total // _chunks(job), min(chunks_by_host(job).values(), default=1)
            if used >= usage.get(parent, Usage(0, 0)).now:
                started, busy = _time(job, 'stime', 'start_time'), _used(job, 'cput')
                usage[parent] = Usage(
                    used,
                    used,
                    total // fewest,
                    _nodes(job),
                    totals=MemoryTotals(total),
                    cpu_seconds={job_id: busy} if busy is not None else {},
                    polled_at=_polled_at(job, started),
                    started_at=started,
                )
    return usage


def _used(job: Mapping[str, str], resource: str) -> int | None:
    with suppress(KeyError, Fault):
        return seconds(job[f'resources_used.{resource}'])
    return None


def _polled_at(job: Mapping[str, str], started: float | None) -> float | None:
    """The time used moves only with a poll, and at the job's end, when its memory isn't read."""
    age = _used(job, 'walltime')
    if started is None or age is None:
        return None
    return started + (age if job.get('job_state') == 'R' else 0)


def _chunks(job: Mapping[str, str]) -> int:
    count = re.fullmatch(r'[1-9][0-9]{0,8}', job.get('Resource_List.nodect', ''))
    return int(count[0]) if count else 1


def chunks_by_host(job: Mapping[str, str]) -> Counter[str]:
    hosts = re.findall(r'([^/+]+)/', job.get('exec_host', ''))
    return Counter(
        hosts if len(hosts) == _chunks(job) else dict.fromkeys(hosts, 1)
    )  # Torque lists CPUs.


def read_accounting(text: str) -> dict[str, Accounting]:
    jobs = read_jobs(text)
    found = {
        job_id: Accounting(peak=used.peak or None, totals=used.totals)
        for job_id, used in _usage(jobs).items()
    }
    for job_id, job in jobs.items():
        if nodes := _nodes(job):
            part = Part(
                nodes, _time(job, 'stime', 'start_time'), _time(job, 'obittime', 'comp_time')
            )
            account = found.setdefault(re.sub(r'\[\d+\]', '[]', job_id), Accounting())
            account.parts.append(part)
            if '[' not in job_id and job.get('job_state') != 'R':
                account.elapsed, account.cpu_seconds = _used(job, 'walltime'), _used(job, 'cput')
    return found


def _nodes(job: Mapping[str, str]) -> tuple[str, ...]:
    """Give the first vnode of each chunk. On Torque, give the hosts."""
    vnodes = re.findall(r'\(([^:+()]+)', job.get('exec_vnode', ''))
    return tuple(vnodes or dict.fromkeys(re.findall(r'([^/+]+)/', job.get('exec_host', ''))))


def _time(job: Mapping[str, str], *names: str) -> float | None:
    for name in names:
        with suppress(KeyError, ValueError, OverflowError):
            return time.mktime(time.strptime(job[name].strip()))
    return None


def read_node_memory(text: str) -> dict[str, int]:
    sizes = {}
    for block in text.strip().split('\n\n'):
        if found := re.search(r'resources_available\.mem = (\S+)', block):
            with suppress(Fault):
                sizes[block.split()[0]] = size_of(found[1])
    return {name: size for name, size in sizes.items() if size}
