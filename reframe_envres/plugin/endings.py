"""Describe for the record how a case has ended, and where a user can go on from there."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ..history.record import CaseJson, NotPassedJson, system_of
from ..model.advice import Excuse
from ..model.secrets import masked
from ..monitor.stuck import why_not_started
from . import patches
from .jobs import TestJob
from .layout import is_skip_for_size
from .refusals import findings_of

_LONGEST_REASON = 2000


def case_json(case: Any) -> CaseJson:
    test, partition, environ = case
    return {'test': test.display_name, 'partition': partition.fullname, 'environ': environ.name}


def not_passed(
    task: Any, jobs: Sequence[TestJob], attempt: int, cases: Iterable[Any], typed: list[str]
) -> NotPassedJson:
    """We leave out a failure's text, which may quote any output. `cases` are those of the run."""
    error = task.exc_info[1] if task.exc_info else None
    said, code = str(error.args[0]) if error and error.args else '', None
    if findings := findings_of(error):
        said, code = ' '.join(found.message for found in findings), findings[0].code
    is_skip, last = task.result == 'skip', jobs[-1] if jobs else None
    cause = _cause(last) if last and not code and not is_skip else ''
    return {
        **case_json(task.testcase),
        'result': task.result,
        'stage': str(task.failed_stage or ''),
        'code': code,
        'reason': masked(said)[:_LONGEST_REASON] if code or is_skip else '',
        'attempt': attempt,
        'cause': masked(cause)[:_LONGEST_REASON],
        'is_refused': bool(last and last.was_refused),
        'is_intended': is_skip_for_size(error),
        'stage_folder': '' if is_skip else task.check.stagedir or '',
        'output_files': [] if is_skip else list(_output_files(task.check)),
        'rerun': shlex.join(_rerun(task.testcase, cases)),
        'rerun_needs': typed,
    }


def _cause(job: TestJob) -> str:
    run, found = job.run, job.explanation
    if told := found.kill or found.mishap or found.doubt:
        return f'{told.code}: {told.message}'
    if job.was_refused:
        return 'The scheduler did not take its job.'
    if run and run.submitted_at and not (run.wait.has_run or job.has_output()):
        blocked = job.blocked_for and f'ReFrame cancelled it for the reason {job.blocked_for}.'
        return why_not_started(run) or f'Its job never started. {blocked}'.strip()
    if job.excuse is Excuse.CANCELLED:
        return 'Its job was cancelled, preempted, or lost a node.'
    if run and run.cause and run.cause.has_refused_step:
        return 'Slurm refused one of its steps, for lack of memory in the job.'
    return ''


def _output_files(test: Any) -> Iterator[str]:
    """Give those of the job that has run last."""
    folder = Path(test.stagedir or os.devnull)
    for job in filter(None, (test.job, test.build_job)):
        names = [x for x in dict.fromkeys((job.stdout, job.stderr)) if (folder / x).exists()]
        if names:
            yield from names
            return


def _rerun(case: Any, cases: Iterable[Any]) -> Iterator[str]:
    """A fixture runs only for a test that uses it."""
    while case.check.is_fixture() and (user := next((x for x in cases if case in x.deps), None)):
        case = user
    test, partition, environ = case
    yield from _selecting(test)
    # The cases that it depends on may be on other partitions, or have other environments.
    if case.deps:
        yield from ('--system', system_of(partition.fullname))
    else:
        yield from ('-p', f'{re.escape(environ.name)}$', '--system', partition.fullname)
    yield '-r'


def _selecting(test: Any) -> Iterator[str]:
    """--distribute, --repeat and -P make their tests only after -n has chosen among the others."""
    name, *parameters = test.display_name.split(' %')
    made = dict(x[1:].partition('=')[::2] for x in parameters if x.startswith(('.', '$')))
    if not made:
        yield from ('-n', f'/{test.hashcode}')
        return
    own = '%'.join([name, *(x for x in parameters if not x.startswith(('.', '$')))])
    yield from ('-n', f'^{re.escape(own.replace(" ", ""))}$')
    if node := made.pop(patches.DISTRIBUTED_NODE[1:], None):
        yield from ('--distribute=all', '-J', f'nodelist={node}')
    for variable in sorted(made.keys() - {'part', 'repeat_no'}):
        yield from ('-S', f'{name}.{variable}={made[variable]}')
