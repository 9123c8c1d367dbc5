"""Warn of what Slurm takes, though it does not do what its author expects."""

from collections.abc import Callable, Mapping

from ...model.findings import Findings
from ...model.job import Job
from ...model.layers import Line
from ..header import Header, Option, by_priority
from ..warnings import check_lowered
from . import gres, table, values

_STATED: Mapping[str, tuple[Callable[[str], float], str]] = {
    '--time': (values.seconds, 'less time'),
    '--ntasks': (gres.number, 'fewer tasks'),
    '--ntasks-per-node': (gres.number, 'fewer tasks per node'),
    '--cpus-per-task': (gres.number, 'fewer CPUs'),
}
_PER_CORE = ('--ntasks-per-core', '--threads-per-core')
_BEAT_A_HINT = (*_PER_CORE, '--extra-node-info', '--cores-per-socket', '--sockets-per-node')


def check(header: Header, job: Job, per_cpu: bool, findings: Findings) -> None:
    """Check a merged header. With `per_cpu`, its --mem is yet to be written per CPU."""
    options = header.options
    for option in options:
        if option.overridden and option.name in _STATED:
            if job.states_time or option.name != '--time':
                check_lowered(option, *_STATED[option.name], findings)
        elif not option.known and not option.name.startswith('--'):
            # A plugin's options are all long.
            findings.add(
                'foreign-option',
                option.name,
                f'sbatch has no option {option.name}, as in {option}. If it is another '
                "scheduler's, set it through a resource, which each partition writes in its own "
                'way.',
                [option],
            )
    given = {option.name: option for option in options if not option.component}
    if hints := by_priority(
        o for o in header.all_options if o.name == '--hint' and not o.component
    ):
        _check_hint(hints[-1], given, findings)
    for variable, value in job.submit_variables:
        if variable in table.MEMORY_VARIABLES:
            _check_inherited_memory(variable, given, header, per_cpu, findings)
        elif (own := given.get(table.VARIABLES[variable])) and not (
            own.on_command_line or value == own.text or own.name in table.FLAGS
        ):
            findings.add(
                'overriding-variable',
                variable,
                f'{variable} is set, and sbatch takes it in place of {own}. Unset it.',
                [own],
            )


def _check_hint(hint: Option, given: Mapping[str, Option], findings: Findings) -> None:
    for rival in (given[name] for name in _BEAT_A_HINT if name in given):
        says = 'nomultithread' if gres.number(rival.text) == 1 else 'multithread'
        is_same = rival.name in _PER_CORE and hint.text == says
        if rival.layer != hint.layer and rival.priority <= hint.priority and not is_same:
            findings.add(
                'dropped-request',
                '--hint',
                f'Slurm takes only one of {hint} and {rival}. Keep the one that you mean.',
                [hint, rival],
            )


def _check_inherited_memory(
    variable: str, given: Mapping[str, Option], header: Header, per_cpu: bool, findings: Findings
) -> None:
    """ReFrame itself may run in a job."""
    exported = given['--export'].text.upper().split(',') if '--export' in given else ['ALL']
    own = next((given[name] for name in table.MEMORY_OPTIONS if name in given), None)
    if not own or 'ALL' not in exported:
        return
    is_respelt = per_cpu and own.name == '--mem'
    if table.MEMORY_VARIABLES[variable] == ('--mem-per-cpu' if is_respelt else own.name):
        return
    by_policy = is_respelt or own.line.origin.by_policy
    if by_policy:  # The job may have run without it.
        header.prologue.append(Line(f'unset {variable}', own.line.origin))
    outcome = 'the script unsets it' if by_policy else 'srun fails in this job'
    findings.add(
        'inherited-variable',
        variable,
        f'{variable} is set, as in a job that runs ReFrame. It contradicts {own}, so {outcome}. '
        'Unset it before you start ReFrame.',
        [own],
    )
