"""`reframe-envres quota` shows what each run uses of a shared quota, and what it waits for."""

import os
from collections.abc import Iterator
from functools import cache

import click
import psutil

from ..clock import Clock
from ..model import as_json
from ..model.as_json import Json
from ..model.findings import CommandError
from ..model.resources import Amounts, describe_amounts
from ..policy.pools import NO_POOL
from ..quota.folder import LOCKS, Folder, FolderError, LockedError
from ..quota.ledger import Ledger, LookupResult, SharedState, entries
from ..quota.lookup import JobFinder
from ..quota.summary import as_table, borrowed, counted
from ..quota.sweeping import Results, sweep, tidy
from ..schedulers import scheduler_named
from ..schedulers.commands import Commands
from ..schedulers.control import JobControl
from . import options, terminal

VERSION = 1


@click.command()
@click.argument('folder', type=click.Path(readable=False))
@click.option(
    '--release',
    'released',
    metavar='RUN',
    multiple=True,
    help='Free the quota of a run that is dead or whose host has vanished, even if its jobs go on.',
)
@options.format_option
def quota(folder: str, released: tuple[str, ...], wants_json: bool) -> int:
    """Show the pools, runs and jobs of a shared quota.

    FOLDER is the one that `quotas.shared` names in the policy. If a run was killed, this asks the
    scheduler about its jobs, and frees the quota of those that have ended.

    \b
    Examples:
      reframe-envres quota /project/ci/quota
      reframe-envres quota /project/ci/quota --release 1804289383
    """

    if not os.path.exists(os.path.join(folder, LOCKS)):
        raise CommandError(
            f'no run has used {folder!r} for a quota. Name the folder of quotas.shared.'
        )
    files, commands = Folder(os.path.abspath(folder)), Commands()

    @cache
    def control_of(name: str) -> JobControl | None:
        control = scheduler_named(name).control
        return control(commands) if control else None

    observer = JobFinder(control_of).observer(Clock())

    def release() -> None:
        with files.ledger() as ledger:
            tidy(ledger, files, observer)
            _release(ledger, released, observer.host)

    try:
        try:
            release()
        except LockedError:
            if not released:
                raise
            # This first call only checks the names.
            _release(files.peek(), released, observer.host)
            files.break_locks()
            release()
        seen = sweep(files, observer)
        with files.ledger() as ledger:
            shown = {'version': VERSION, 'folder': str(files.path), **_document(ledger, seen)}
    except FolderError as error:
        raise CommandError(str(error)) from None
    if wants_json:
        terminal.show_json(shown)
    else:
        terminal.show((line, '') for line in _lines(shown))
    return 0


def _release(ledger: 'Ledger', names: tuple[str, ...], host: str) -> None:
    """Drop the named runs. A lock proves no life, because NFSv3 keeps those of a vanished host.

    A run that does live on another host enters its jobs again when it next looks.
    """

    runs = ledger['runs']
    for name in dict.fromkeys(names):
        if name not in runs:
            dead = ', '.join(other for other in runs if runs[other]['is_dead']) or 'none'
            raise CommandError(f'there is no run {name!r}. The dead runs are: {dead}.')
        run = runs.pop(name)
        if not run['is_dead'] and run['host'] == host and psutil.pid_exists(run['pid']):
            raise CommandError(
                f'run {name} is alive, as process {run["pid"]} of {run["user"]} on {run["host"]}. '
                'Stop it there first.'
            )
    SharedState(ledger).admit()


def _document(ledger: 'Ledger', seen: Results) -> Json:

    state = SharedState(ledger)
    waiting = dict.fromkeys(state.shares, Amounts())
    queued = [(e['pool'], e['amounts']) for _, e in entries(ledger) if e['state'] == 'waiting']
    queued += [item for run in ledger['runs'].values() for item in run['backlog'].items()]
    for pool, amounts in queued:
        waiting[pool] = waiting[pool].plus(Amounts(*amounts))
    pools = [
        {
            'name': share.name,
            'deserved': as_json.numbers(share.deserved),
            'max': as_json.numbers(share.bounded_part(share.cap)),
            'used': as_json.numbers(counted(share, account.in_use)),
            'borrowed': as_json.numbers(borrowed(share, account.in_use)),
            'waiting': as_json.numbers(counted(share, waiting[share.name])),
        }
        for share, account in state.admission.accounts.items()
        if share.name != NO_POOL
        or len(waiting) == 1
        or account.in_use.jobs
        or waiting[NO_POOL].jobs
    ]
    runs = []
    for name, run in ledger['runs'].items():
        claims = [
            {
                'test': entry['label'],
                'pool': entry['pool'],
                'state': entry['state'],
                'job': entry['job'] and entry['job']['id'],
                'amounts': as_json.numbers(
                    counted(state.shares[entry['pool']], Amounts(*entry['amounts']))
                ),
                'scheduler_says': _said(seen[name, key]) if (name, key) in seen else None,
            }
            for key, entry in run['claims'].items()
        ]
        about = {'user': run['user'], 'host': run['host'], 'pid': run['pid']}
        runs.append({'run': name, **about, 'alive': not run['is_dead'], 'claims': claims})
    return {'capacity': as_json.numbers(ledger['limits']['capacity']), 'pools': pools, 'runs': runs}


def _said(result: 'LookupResult | None') -> str:
    return result.liveness.value if result else 'no answer'


def _lines(shown: Json) -> Iterator[str]:

    def told(amounts: Json) -> str:
        return describe_amounts(item for item in amounts.items() if item[1])

    columns = ('deserved', 'used', 'borrowed', 'waiting')
    if shown['capacity']:
        yield f'capacity: {describe_amounts(shown["capacity"].items())}'
    rows = [(pool['name'], *(told(pool[name]) for name in columns)) for pool in shown['pools']]
    yield from as_table([('pool', *columns), *rows])
    for run in shown['runs']:
        state = 'alive' if run['alive'] else f'dead; --release {run["run"]} frees its quota'
        yield ''
        yield f'run {run["run"]} of {run["user"]} on {run["host"]}, process {run["pid"]}: {state}'
        jobs = [
            (
                f'job {claim["job"]}' if claim['job'] else 'no job yet',
                claim['test'],
                claim['pool'],
                told(claim['amounts']),
                claim['scheduler_says'] or '',
            )
            for claim in run['claims']
            if claim['state'] != 'waiting'
        ]
        yield from (f'  {line}' for line in as_table(jobs))
    if not shown['runs']:
        yield 'No run uses it now.'
