"""`reframe-envres explain` shows what each job gets and why. Equal results form a group."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import click

from ...model import as_json
from ...model.as_json import Json
from ...model.codes import Level
from ...model.job import Job
from ...model.layers import Layer
from ...model.selectors import Scope
from ...plugin.offline.outcomes import Outcome
from .. import options, terminal
from . import difference
from .text import lines

VERSION = 1

_VERDICTS = ((Level.ERROR, 'refused'), (Level.SKIP, 'skipped'))


@click.command(context_settings=options.TAKES_REFRAMES_OPTIONS)
@options.reframe_options
@options.cluster_option
@click.option(
    '--diff', is_flag=True, help='Show only what differs from ReFrame without the plugin.'
)
@click.option('-v', '--verbose', is_flag=True, help='Name every case of a group.')
@options.format_option
def explain(diff: bool, verbose: bool, wants_json: bool, **given: Any) -> int:
    """Show each job's directives, and where they come from.

    Without -c, for each partition and environment. With -c, for each test case: this runs the
    tests' hooks as a dry run does, but in a temporary folder, with no cloning and no remote
    detection. Cases with the same result are grouped. It takes the other options of `reframe` too,
    and selects the same tests.

    \b
    Examples:
      reframe-envres explain -C site.py --system daint:gpu
      reframe-envres explain -C site.py -c checks/ -n Stream -J mem=8G
      reframe-envres explain -C site.py -c checks/ -R --diff
    """
    from ...plugin.offline.checks import Checks
    from ...plugin.offline.site import BrokenSystem

    with options.loaded_site(given) as site:
        options.require_sound_policy(site)
        checks, plain = Checks(site, with_stock=diff), []
        systems = site.chosen_systems(detect=True)
        for system in systems:
            try:
                with site.system(system) as partitions:
                    if site.has_tests:
                        checks.run(partial(terminal.progress, label=system))
                        continue
                    pairs = [(p, Scope(p.name, name)) for p in partitions for name in p.environs]
                    plain += [
                        p.plain_job(scope, site.policy, diff)
                        for p, scope in terminal.progress(pairs, system)
                    ]
            except BrokenSystem as broken:
                if len(systems) == 1:
                    raise
                found = site.policy.finding('broken-system', system, str(broken))
                plain.append(Outcome(Job(), None, (found,)))
        if none_found := checks.none_found():
            plain.append(Outcome(Job(), None, (none_found,)))
        classes = {name.class_name for name in checks.names}
        site.warnings += (message for _, message in site.unmatched_classes(classes))

    text = json.dumps(document([*plain, *checks.outcomes], diff))
    for temporary, real in checks.stage_folders.items():
        text = text.replace(json.dumps(temporary)[1:-1], json.dumps(real)[1:-1])
    explained = json.loads(text)
    if wants_json:
        terminal.show_json(explained)
    else:
        terminal.show(lines(explained, diff, verbose))
    return int(has_errors(explained))


def document(outcomes: Iterable[Outcome], only_differences: bool) -> Json:
    groups: dict[str, Json] = {}
    kinds = Counter[str](dict.fromkeys(difference.KINDS, 0))
    for outcome in outcomes:
        # What is about no test, such as a broken system, is always shown.
        is_case = bool(outcome.test or outcome.job.scope.partition)
        kind, how = difference.compare(outcome) if only_differences else (difference.SAME, {})
        kinds[kind] += is_case
        if how or not (only_differences and is_case):
            result = _result(outcome) | ({'diff': how} if how else {})
            group = groups.setdefault(json.dumps(result), {'cases': [], **result})
            group['cases'].append(_case(outcome))
    summary = {'summary': dict(kinds)} if only_differences else {}
    return {'version': VERSION, 'cases': kinds.total(), **summary, 'groups': list(groups.values())}


def has_errors(explained: Json) -> bool:
    return any(
        found['level'] == 'error' for group in explained['groups'] for found in group['diagnostics']
    )


def _verdict(outcome: Outcome) -> str:
    if not outcome.resolution:
        return 'not explained'
    levels = {found.level for found in outcome.findings}
    return next((word for level, word in _VERDICTS if level in levels), 'submitted')


def _case(outcome: Outcome) -> Json:
    resolution = outcome.resolution if _verdict(outcome) == 'submitted' else None
    return {
        'label': outcome.label,
        'test': outcome.test and outcome.test.name,
        'partition': outcome.job.scope.partition or None,
        'environ': outcome.job.scope.environ or None,
        'phase': outcome.job.scope.phase,
        'header': resolution and _comments(resolution.header),
        'submit_arguments': resolution and list(resolution.submit_arguments),
    }


def _comments(header: Sequence[str]) -> list[str]:
    return [line for line in header if line.startswith('#')]


def _result(outcome: Outcome) -> Json:
    shown = (found for found in outcome.findings if found.level is not Level.IGNORE)
    result: Json = {
        'verdict': _verdict(outcome),
        'diagnostics': list(map(as_json.finding, shown)),
    }
    if resolution := outcome.resolution:
        naming = outcome.scheduler.syntax.naming_options
        # The names that ReFrame gives differ from case to case, and tell nothing.
        telling = (
            directive
            for directive in resolution.directives
            if directive.name not in naming
            or directive.sources[-1].origin.layer is not Layer.DERIVED
        )
        result |= {
            'directives': list(map(as_json.directive, telling)),
            'left_out': list(resolution.left_out),
            'sums': list(resolution.calculations),
            'request': as_json.request(resolution.allocation),
            'allocation': {
                'least': as_json.amounts(resolution.allocation.least),
                'most': as_json.amounts(resolution.allocation.most),
            },
            'memory': as_json.memory(resolution.memory),
            'quota': as_json.quota(resolution.charge),
        }
    return result
