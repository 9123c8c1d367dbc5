"""Compare the headers of seeded layerings with what a real scheduler makes of them.

LAYERINGS is how many to try, and LAYERINGS_FROM the first seed.
"""

import os
import re
import shlex
from collections import Counter

from reframe_envres.commands.explain.difference import agree, effective_of
from reframe_envres.schedulers import scheduler_named

from .inprocess import script


def submit(cluster, outcome):
    """Give the job as the scheduler read it and '', or None and the scheduler's complaint."""
    arguments = [word for argument in outcome.arguments for word in shlex.split(argument)]
    return cluster.try_to_hold(outcome.header, arguments)


def misleading_diff(case, stock, stock_job, ours, job):
    """Give what `explain --diff` would say and the scheduler does not confirm."""
    scheduler = scheduler_named(case.get('scheduler', 'slurm'))
    before, after = (effective_of(scheduler, side.header, side.arguments) for side in (stock, ours))
    if ours.error and before is None and stock_job:
        return '--diff says that it fails in stock too'
    if job and stock_job and agree(scheduler, before, after):
        was, now = (dict(_flat(read)) for read in (stock_job, job))
        if changed := {k: (was.get(k), now.get(k)) for k in was | now if was.get(k) != now.get(k)}:
            return f'--diff says that it means the same, but {changed}'
    return ''


def _flat(job):
    """Leave out what differs between any two jobs, and put the items of a list into one order."""
    for key, value in job.items():
        if isinstance(value, dict):
            yield from _flat(value)
        elif not re.search('Id$|[Tt]ime$|Std|_Path|Eval|Priority|Submit|Sid|Features', key):
            yield key, sorted(re.split('[,:]', str(value)))


def compare(cluster, make, misreadings, may_refuse, excuse=lambda *_: ''):
    """Fail if the scheduler refuses or misreads a header, or we refuse one that works without us.

    `excuse` names why a refusal doesn't come of our merging. `may_refuse` has the codes that
    docs/differences.md lists.
    """
    first, count = int(os.environ.get('LAYERINGS_FROM', 0)), int(os.environ.get('LAYERINGS', 100))
    tally, faults = Counter(), []
    for seed in range(first, first + count):
        case = make(seed)
        ours = script(**case)
        stock = script(stock=True, **case)
        stock_job, stock_complaint = submit(cluster, stock)
        tally['stock refused by the scheduler'] += not stock_job
        fault, job = '', None
        if ours.error:
            tally[
                f'refused by us ({ours.codes[0]}), stock {"taken" if stock_job else "refused"}'
            ] += 1
            if stock_job and not set(ours.codes) <= may_refuse:
                fault = f'stock gets through, but we say {ours.error}'
        else:
            job, complaint = submit(cluster, ours)
            if job:
                tally['taken'] += 1
                fault = '; '.join(misreadings(job, ours, case))
            elif why := excuse(complaint, ours, stock_complaint):
                tally[f'refused by the scheduler: {why}'] += 1
            else:
                fault = f'{complaint} (stock: {stock_complaint or "taken"})'
        if fault := fault or misleading_diff(case, stock, stock_job, ours, job):
            written = '' if ours.error else [*ours.lines, *ours.arguments]
            faults.append(f'seed {seed}: {fault}\n  {written}\n  {case}')
    print(*(f'{n:5} {what}' for what, n in sorted(tally.items())), sep='\n')
    assert not faults, '\n'.join([f'{len(faults)} faults', *faults])
    assert tally['taken'] > count / 2
