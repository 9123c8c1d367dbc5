"""`reframe-envres explain` shows what each job gets and why. Equal results form a group."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from ...model import as_json
from ...model.as_json import Json
from ...model.codes import Level
from ...model.findings import CommandError
from ...model.job import Job
from ...model.printing import printable
from ...model.selectors import Scope
from ...plugin.offline.outcomes import Outcome
from .. import options, terminal
from . import changes, difference, header_file, headers
from .neutral import Neutraliser
from .text import lines

if TYPE_CHECKING:
    from ...plugin.offline.checks import Checks
    from ...plugin.offline.site import Site

VERSION = 1


@click.command(context_settings=options.TAKES_REFRAMES_OPTIONS)
@options.reframe_options
@options.cluster_option
@click.option(
    '--diff', is_flag=True, help='Show only what differs from ReFrame without the plugin.'
)
@click.option(
    '--write',
    type=click.Path(readable=False),
    metavar='FILE',
    help="Store every case's header in this header file.",
)
@click.option(
    '--against',
    type=click.Path(readable=False),
    metavar='FILE',
    help='Compare the jobs with this header file, and exit with 1 if any has changed.',
)
@click.option(
    '-v', '--verbose', is_flag=True, help='Name every case of a group, and show every change.'
)
@options.format_option
def explain(
    diff: bool,
    write: str | None,
    against: str | None,
    verbose: bool,
    wants_json: bool,
    **given: Any,
) -> int:
    """Show each job's directives, and where they come from.

    With -c, it shows each test case. For that it runs the tests' hooks in a temporary folder, as a
    dry run does. Without -c, it shows a sample job of one task for each partition and environment.
    Cases with the same result are grouped. It also takes the other options of `reframe`, and
    selects the same tests.

    \b
    Examples:
      reframe-envres explain -C site.py --system daint:gpu
      reframe-envres explain -C site.py -c checks/ -n Stream -J mem=8G
      reframe-envres explain -C site.py -c checks/ -R --diff
      reframe-envres explain -C site.py -c checks/ -R --against headers.txt
    """
    if write or against:
        if diff:
            raise CommandError('--diff does not go with --write or --against. Keep one.')
        return _review(given, write, against, verbose, wants_json)
    with options.loaded_site(given) as site:
        outcomes, checks = _outcomes(site, site.chosen_systems(detect=True), diff)
    text = json.dumps(document(outcomes, diff))
    for temporary, real in checks.stage_folders.items():
        text = text.replace(json.dumps(temporary)[1:-1], json.dumps(real)[1:-1])
    explained = json.loads(text)
    if wants_json:
        terminal.show_json(explained)
    else:
        terminal.show(lines(explained, diff, verbose))
    return int(has_errors(explained))


def _outcomes(site: 'Site', systems: list[str], diff: bool) -> tuple[list[Outcome], 'Checks']:
    from ...plugin.offline.checks import Checks
    from ...plugin.offline.site import BrokenSystem

    options.require_sound_policy(site)
    checks, plain = Checks(site, with_stock=diff), []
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
    return [*plain, *checks.outcomes], checks


def _review(
    given: Mapping[str, Any],
    write: str | None,
    against: str | None,
    verbose: bool,
    wants_json: bool,
) -> int:
    from ...plugin.offline.frontend import count_no_nodes

    stored = header_file.load(against) if against else None
    if write:
        header_file.require_replaceable(write)
    with options.loaded_site(given) as site:
        # Neither this host's name nor the cluster's idle nodes may have a say in the result.
        count_no_nodes()
        outcomes, checks = _outcomes(site, site.chosen_systems(detect=False), diff=False)
        if (none_found := checks.none_found()) and none_found.refuses:
            raise CommandError(none_found.message)
        folders = dict.fromkeys(checks.stage_folders, '<stage>')
        folders |= dict.fromkeys(checks.output_folders, '<output>')
        files = {*site.files, *(rule.file for rule in site.policy.without_advice().rules)}
        files.update(outcome.test.file for outcome in outcomes if outcome.test)
        neutral = Neutraliser(folders, list(filter(os.path.isfile, files)))
        now = header_file.Headers(headers.headers_of(outcomes, neutral), printable(site.selection))
    if write:
        options.write_output(write, header_file.as_text(now), site.files)
    alike = now
    if stored and stored.version < now.version:
        alike = now._replace(cases=headers.headers_of(outcomes, neutral, stored.version))
    compared = changes.document(stored or now, alike)
    if wants_json:
        terminal.show_json(compared)
    else:
        terminal.show(changes.lines(compared, against, verbose, bool(write)) if against else ())
        terminal.show([(f'Wrote {write}, with {len(now.cases)} case(s).', '')] if write else ())
    return int(changes.has_changes(compared))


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


def _case(outcome: Outcome) -> Json:
    resolution = outcome.resolution if outcome.is_submitted else None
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
        'verdict': outcome.verdict,
        'diagnostics': list(map(as_json.finding, shown)),
    }
    if resolution := outcome.resolution:
        result |= {
            'directives': list(map(as_json.directive, outcome.telling_directives)),
            'commands': outcome.telling_commands,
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
