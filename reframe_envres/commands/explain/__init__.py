"""`reframe-envres explain`: what each job gets and why, with equal results grouped."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import click

from ...model import as_json
from ...model.as_json import Json
from ...model.diagnostics import Severity
from ...model.layers import Layer
from ...model.selectors import Scope
from ...plugin.offline.outcomes import Outcome
from ...schedulers import scheduler_named
from .. import options, terminal
from .text import lines

VERSION = 1


_VERDICTS = ((Severity.ERROR, 'refused'), (Severity.SKIP, 'skipped'))


@click.command()
@options.reframe_options
@options.cluster_option
@click.option('--diff', is_flag=True, help='Only what differs from stock ReFrame.')
@click.option('-v', '--verbose', is_flag=True, help='Name every case of a group.')
@options.format_option
def explain(diff: bool, verbose: bool, wants_json: bool, **given: Any) -> int:
    """Show each job's directives, and where they come from.

    Without -c, for each partition and environment. With -c, for each test case: this runs the
    tests' hooks as a dry run does, but in a temporary folder, with no cloning and no remote
    detection. Cases with the same result are grouped.

    \b
    Examples:
      reframe-envres explain -C site.py --system daint:gpu
      reframe-envres explain -C site.py -c checks/ -n Stream -J mem=8G
      reframe-envres explain -C site.py -c checks/ -R --diff
    """
    from ...plugin.offline.checks import Checks

    with options.loaded_site(given) as site:
        options.require_sound_policy(site)
        checks, plain = Checks(site, with_stock=diff), []
        for system in site.chosen_systems(detect=True):
            with site.system(system) as partitions:
                if site.has_tests:
                    checks.run(partial(terminal.progress, label=system))
                    continue
                pairs = [(p, Scope(p.name, name)) for p in partitions for name in p.environs]
                plain += [
                    p.plain_job(scope, site.policy, diff)
                    for p, scope in terminal.progress(pairs, system)
                ]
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
    total = 0
    for outcome in outcomes:
        total += 1
        result = _result(outcome)
        difference = result.get('diff')
        if only_differences and difference is not None and not any(difference.values()):
            continue
        group = groups.setdefault(json.dumps(result), {'cases': [], **result})
        group['cases'].append(_case(outcome))
    return {'version': VERSION, 'cases': total, 'groups': list(groups.values())}


def has_errors(explained: Json) -> bool:
    return any(
        found['level'] == 'error' for group in explained['groups'] for found in group['diagnostics']
    )


def _verdict(outcome: Outcome) -> str:
    if not outcome.resolution:
        return 'not explained'
    levels = {found.severity for found in outcome.diagnostics}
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
    shown = (found for found in outcome.diagnostics if found.severity is not Severity.IGNORE)
    result: Json = {
        'verdict': _verdict(outcome),
        'diagnostics': list(map(as_json.diagnostic, shown)),
    }
    if resolution := outcome.resolution:
        naming = scheduler_named(outcome.job.scheduler).naming_options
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
            'sums': list(resolution.sums),
            'request': as_json.request(resolution.allocation),
            'allocation': as_json.allocation(resolution.allocation),
            'memory': as_json.memory(resolution.memory),
            'quota': as_json.quota(resolution.charge),
        }
    if resolution and (stock := outcome.stock):
        before = Counter([*stock.header, *(f'(submit) {word}' for word in stock.submit_arguments)])
        after = Counter(
            [*resolution.header, *(f'(submit) {word}' for word in resolution.submit_arguments)]
        )
        submitted = result['verdict'] == 'submitted'
        compared = submitted and not stock.error
        result['diff'] = {
            'removed': list((before - after).elements()) if compared else [],
            'added': list((after - before).elements()) if compared else [],
            'stock_error': stock.error or None,
            'held_back': not submitted,
            'watched': submitted and resolution.memory.enforced_by.value == 'watchdog',
        }
    return result
