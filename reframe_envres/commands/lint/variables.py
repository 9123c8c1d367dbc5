"""Find mistakes in the variables that a test exports. A run does not look for these."""

from collections.abc import Iterator

from ...model.findings import Finding
from ...model.layers import Line
from ...model.templates import JOB_VALUE
from ...plugin.offline.outcomes import Outcome
from ...policy.rules import Policy

THREADS = 'OMP_NUM_THREADS'


def check(outcome: Outcome, policy: Policy) -> Iterator[Finding]:
    for name, value, origin, is_in_env_vars in outcome.variables:
        about = [Line(name, origin)]
        if is_in_env_vars and (found := JOB_VALUE.search(value)):
            message = (
                f'{name} in {origin} has {found[0]}, which stays text there. Set the variable in '
                'a hook, or use a variable of the scheduler.'
            )
            yield policy.finding('unfilled-job-value', name, message, about=about)
        elif name == THREADS and (problem := _problem_with_threads(value, outcome)):
            message = f'{name} in {origin} is {problem}'
            yield policy.finding('wrong-thread-count', name, message, about=about)


def _problem_with_threads(value: str, outcome: Outcome) -> str | None:
    if value == 'None':
        return (
            'None, so OpenMP chooses the number of threads itself. Set it after '
            'num_cpus_per_task has its value, or remove it.'
        )
    # With nested regions, the first number is that of the outermost.
    threads, cpus = _count(value.strip('"\' ').partition(',')[0]), _stated_cpus(outcome)
    if threads and cpus and threads > cpus:
        return f'{threads}, but a task has only {cpus} CPU(s). Lower it, or ask for more CPUs.'
    return None


def _stated_cpus(outcome: Outcome) -> int | None:
    """Where the header has an option for a task's CPUs, that counts, and not the attribute."""
    attributes = outcome.scheduler.syntax.attributes
    options = {option for option, name in attributes.items() if name == 'num_cpus_per_task'}
    if not options:
        return outcome.resolution.job.num_cpus_per_task if outcome.resolution else None
    counts = (_count(x.value or '') or 0 for x in outcome.directives if x.name in options)
    return max(counts, default=None)


def _count(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 10 else None
