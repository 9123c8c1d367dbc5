"""Stop a site that uses a feature for which its ReFrame lacks a name, and leave any other alone.

With a ReFrame that we have tested, nothing is lacking, and none of this does any work.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import reframe
from reframe.core.exceptions import ConfigError

from .. import SWITCH
from ..model import layout
from ..model.job import Job
from ..model.layout import BINDING
from ..policy.rules import Policy, Settings
from . import patches
from .patches import Feature
from .session import Session

TESTED = '4.7 to 4.10'
_BY_BACKEND = {'SlurmJobScheduler': Feature.SLURM, 'PbsJobScheduler': Feature.PBS}


def reframe_in_use() -> str:
    return f'ReFrame {reframe.VERSION} in {os.path.dirname(reframe.__file__)}'


def require(*used: Feature) -> None:
    lacking = patches.lacking()
    if broken := [feature for feature in Feature if feature in used and feature in lacking]:
        needs = (f'{", ".join(map(str, lacking[x]))}, which it needs for {x.value}' for x in broken)
        raise ConfigError(
            f'reframe-envres cannot work with ReFrame {reframe.VERSION}. That lacks '
            f'{"; and ".join(needs)}. It has been tested with ReFrame {TESTED}. Use one of those, '
            f'or upgrade reframe-envres. {SWITCH}=off runs without the plugin and its limits.'
        )


def check_run(session: Session, runner: Any, cases: Sequence[Any]) -> None:
    """This comes before the run's first job."""
    if not patches.lacking():
        return
    policy, typed = session.policy, runner.policy.sched_options
    used = {feature for case in cases for feature in _of_case(case, typed)}
    used.update(feature for rule in policy.rules for feature in _of_settings(rule.settings))
    if not runner.policy.dry_run_mode:
        used.update(_of_submitting(policy, used, typed))
    else:
        used -= {Feature.FIRST_FIT, Feature.SECOND_ATTEMPTS}
    require(*used, *[Feature.SETVAR] * session.has_setvar)


def check_job(session: Session, job: Job, backend: Any) -> None:
    """A hook may have given a test what it did not have when the run began."""
    if not patches.lacking():
        return
    used = list(_of_backend(backend))
    values = [binding.values for binding in job.bindings]
    texts = (*job.access, *job.options, *job.cli_options)
    used += _of_request([binding.resource for binding in job.bindings], values, texts)
    if job.fewest_tasks is not None and Feature.SLURM in used:
        used.append(Feature.FLEXIBLE)
    if Feature.LAYOUT in _of_settings(session.policy.settings_for(job.scope)):
        used.append(Feature.LAYOUT)
    try:
        require(*used, *[Feature.SETVAR] * session.has_setvar)
    except ConfigError as error:
        session.command.cannot_work = str(error)
        raise


def _of_backend(backend: Any) -> Iterator[Feature]:
    return filter(None, (_BY_BACKEND.get(kind.__name__) for kind in type(backend).__mro__))


def _of_request(names: Sequence[str], values: Iterable[Any], texts: Sequence[str]) -> list[Feature]:
    is_named = any(
        x in names or any(f'{x}.' in text for text in texts) for x in (layout.LAYOUT, BINDING)
    )
    return [Feature.LAYOUT] if is_named or layout.may_have_relative_gpus(values, texts) else []


def _of_case(case: Any, typed: Sequence[str]) -> Iterator[Feature]:
    test, partition, environ = case
    resources = [*test.extra_resources.items(), *environ.resources.items()]
    # A partition's own resource of that name is none of ours.
    names = [name for name, _ in resources if name not in partition.resources]
    texts = [*partition.access, *typed, *(x for own in partition.resources.values() for x in own)]
    shaping = _of_request(names, (values for _, values in resources), texts)
    backends = [] if test.local else list(_of_backend(partition.scheduler))
    yield from (*shaping, *backends)
    is_flexible = isinstance(tasks := getattr(test, 'num_tasks', None), int) and tasks <= 0
    if Feature.SLURM in backends and (is_flexible or hasattr(test, patches.DISTRIBUTED_NODE)):
        yield Feature.FLEXIBLE


def _of_settings(settings: Settings) -> Iterator[Feature]:
    names = {*settings.defaults, *(binding.resource for binding in settings.overrides)}
    if names & {layout.LAYOUT, BINDING} or settings.may_have_relative_gpus():
        yield Feature.LAYOUT
    if any(line.origin.is_alternative for line in settings.options):
        yield Feature.FIRST_FIT
    if settings.advice or settings.oversubscription:
        yield Feature.SECOND_ATTEMPTS


def _of_submitting(policy: Policy, used: set[Feature], typed: Sequence[str]) -> list[Feature]:
    has_policy = policy.rules or policy.levels or policy.quotas or policy.record
    is_used = {
        Feature.FOLLOWING: has_policy or used & {Feature.SLURM, Feature.PBS},
        Feature.QUOTAS: policy.quotas,
        Feature.LOGS: policy.rules or any('.' in text.partition('=')[0] for text in typed),
        Feature.RECORD: policy.record,
        Feature.PERFLOG: policy.record and policy.record.adds_to_perflog,
    }
    return [feature for feature, given in is_used.items() if given]
