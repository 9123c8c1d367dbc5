"""`reframe-envres lint` shows every finding about a site, in one pass."""

import os
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from ...model.as_json import Json
from ...model.forecast import LIVE
from .. import options, terminal
from . import plain_jobs, policy
from .baseline import Baseline
from .places import NOWHERE, Place, Places, Where
from .report import Report
from .trial_submission import TrialSubmission

if TYPE_CHECKING:
    from ...plugin.offline.site import Site, SitePartition


@click.command(context_settings=options.TAKES_REFRAMES_OPTIONS)
@options.reframe_options
@options.cluster_option
@click.option(
    '--strict',
    is_flag=True,
    help='Exit with 1 on a warning too, and if a run would skip a test because of a mistake.',
)
@click.option('-q', '--quiet', is_flag=True, help='Print no notes.')
@click.option(
    '--baseline',
    'accepted',
    type=click.Path(readable=False),
    metavar='FILE',
    help='Leave out the findings that this baseline accepts.',
)
@click.option(
    '--write-baseline',
    type=click.Path(readable=False),
    metavar='FILE',
    help="Write a baseline that accepts today's findings.",
)
@options.format_option
def lint(
    strict: bool,
    quiet: bool,
    accepted: str | None,
    write_baseline: str | None,
    wants_json: bool,
    **given: Any,
) -> int:
    """Find mistakes in a site, its tests and its policy.

    It checks every system in the site file, unless you name one with --system. With -c it checks
    the tests too, and runs their hooks as `explain` does. With `--cluster live`, it also gives each
    distinct Slurm request to `sbatch --test-only`. It takes the other options of `reframe` too, and
    selects the same tests. `reframe-envres code CODE` explains the code of a finding.

    \b
    Examples:
      reframe-envres lint -C site.py -c checks/ --system daint --cluster live
      reframe-envres lint -C site.yaml --policy envres.yaml -c checks/ -R --strict
      reframe-envres lint -C site.py --mode nightly --strict --baseline accepted.json
    """
    baseline = Baseline() if write_baseline else Baseline.load(accepted) if accepted else None
    with options.loaded_site(given) as site:
        found = Report(site.policy, baseline, quiet, bool(site.policy_problems))
        _check(site, found, tries_requests=given['cluster'] == LIVE)
    report = found.document()
    if write_baseline and baseline and not report['errors']:
        options.write_output(write_baseline, baseline.as_text(), site.files)
    if wants_json:
        terminal.show_json(report)
    else:
        terminal.show(_lines(report))
        if write_baseline:
            unwritten = f'Did not write {write_baseline}: no baseline can accept these errors.'
            terminal.show([(unwritten if report['errors'] else f'Wrote {write_baseline}.', '')])
    return int(bool(report['errors'] or (strict and (report['warnings'] or report['skips']))))


def _check(site: 'Site', found: Report, tries_requests: bool) -> None:
    from ...plugin.offline.checks import Checks
    from ...plugin.offline.site import BrokenSystem
    from .site import SiteLinter

    checks = Checks(site)
    files = [os.path.abspath(file) for file in site.files]
    linter = SiteLinter(files, site.policy, Places(), found, site.has_tests)
    for problem in site.policy_problems:
        message = ': '.join(filter(None, (problem.key, problem.message)))
        found.add('invalid-policy', problem.key, message, Place(problem.file, problem.line))
    linter.check_files()
    trial = TrialSubmission(site.policy) if tries_requests else None

    partitions: list[SitePartition] = []

    def check_system(system: str, own: list['SitePartition']) -> None:
        if site.detects_remotely and (enabling := site.session.enabling_files - {''}):
            linter.report_remote_detection(system, min(enabling))
        for partition in own:
            linter.check_partition(partition)
        progress = partial(terminal.progress, label=system)
        for outcome in plain_jobs.resolve_all(progress(own), site.policy):
            # A test may add what a submit filter wants, so a plain job proves nothing beside tests.
            is_tried = not site.has_tests
            outcome = trial.checked(outcome) if trial and is_tried else outcome
            # A plain job for a rule's tags or tests may stand for tests that are not selected.
            scope = outcome.job.scope
            where = Where(f'{scope.partition}+{scope.environ}', scope.partition)
            with_notes = not (site.has_filters and (scope.tags or scope.test.shown))
            linter.check_job(outcome, where, with_notes)
        if site.has_tests:
            checks.run(progress)
        partitions.extend(own)

    # We sort by name, so that the order in the files does not decide which example is shown.
    is_whole = True
    for system in sorted(site.chosen_systems(detect=False)):
        try:
            with site.system(system) as own:
                check_system(system, sorted(own, key=lambda partition: partition.name))
            is_whole &= not site.lacks_mode
        except BrokenSystem as broken:
            linter.report_broken(system, broken)
            is_whole = False
    for outcome in sorted(checks.outcomes, key=lambda outcome: outcome.label):
        linter.check_job(
            trial.checked(outcome) if trial else outcome,
            Where(outcome.label, outcome.job.scope.partition),
        )
    if none_found := checks.none_found():
        found.take(none_found, lambda: NOWHERE)

    # Only all tests and all systems together can show that something is unused.
    has_all = site.has_tests and is_whole and not (site.has_filters or none_found)
    tests = policy.Tests(
        checks.tags, checks.names, checks.suite.idle, checks.suite.may_use, checks.suite.bases
    )
    everywhere = policy.Systems(dict(sorted(site.environ_names.items())), site.scopes)
    if not site.has_invalid_systems:
        policy.check_selectors(site.policy, everywhere, tests if has_all else None, found)
    for test, message in site.unmatched_classes({name.class_name for name in checks.names}):
        found.add('matches-nothing', test, message)
    if is_whole and not site.options.system:
        declared = {resource for partition in partitions for resource in partition.resources}
        policy.check_settings(site.policy, declared, found)
    linter.check_templates(partitions, checks, has_all)


def _is_skip(found: Json) -> bool:
    return (found['code'], found['level']) == ('test-skipped', 'note')


def _all_skips(findings: list[Json]) -> str:
    """A test that skips itself is no fault, and a suite for many sites has hundreds of those."""
    tests = list(dict.fromkeys(found['subject'] for found in findings))
    cases = sum(found['count'] for found in findings)
    return (
        f'note: test-skipped: {len(tests)} test(s) skip themselves in {cases} case(s), such as '
        f'{", ".join(tests[:3])}. --format json has the reason of each.'
    )


def _lines(report: Json) -> Iterator[tuple[str, str]]:
    skipping = list(filter(_is_skip, report['findings']))
    for found in report['findings']:
        if len(skipping) > 1 and _is_skip(found):
            if found is skipping[0]:
                yield _all_skips(skipping), 'note'
            continue
        file = found['file'] and min(found['file'], os.path.relpath(found['file']), key=len)
        place = ''.join(f'{part}:' for part in (file, found['line']) if part)
        yield (
            f'{place} {found["level"]}: {found["code"]}: {found["message"]}'.lstrip(),
            found['level'],
        )
        if where := found['where'][:3]:
            more = found['count'] - len(where)
            rest = f', and {more} more' if more > 0 else ''
            yield f'    in {", ".join(where)}{rest}', 'reason'
    counts = f'{report["errors"]} error(s), {report["warnings"]} warning(s).'
    if report['skips']:
        counts += f' A run skips tests for {report["skips"]} more.'
    if report['accepted']:
        counts += f' The baseline accepts {report["accepted"]} more.'
    if report['accepted_but_gone']:
        counts += f' {report["accepted_but_gone"]} of the baseline did not occur.'
    yield counts, 'heading'
