"""`reframe-envres lint`: every finding about a site, in one pass."""

import os
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from ...model.as_json import Json
from ...model.cluster import LIVE
from .. import options, terminal
from . import plain_jobs, policy
from .findings import Report
from .places import Places

if TYPE_CHECKING:
    from ...plugin.offline.site import Site


@click.command()
@options.reframe_options
@options.cluster_option
@click.option('--strict', is_flag=True, help='Fail on warnings too.')
@options.format_option
def lint(strict: bool, wants_json: bool, **given: Any) -> int:
    """Find what is wrong in a site's resources and its policy.

    It checks every system in the files, or that of --system. With -c it checks the tests too,
    which runs their hooks as `explain` does. With --cluster live, Slurm also tries each request
    (sbatch --test-only).

    \b
    Examples:
      reframe-envres lint -C site.py
      reframe-envres lint -C site.yaml --policy envres.yaml -c checks/ -R --strict
    """
    with options.loaded_site(given) as site:
        report = _check(site, rehearses=given['cluster'] == LIVE).document()
    if wants_json:
        terminal.show_json(report)
    else:
        terminal.show(_lines(report))
    return int(bool(report['errors'] or (strict and report['warnings'])))


def _check(site: 'Site', rehearses: bool) -> Report:
    from ...plugin.offline.checks import Checks
    from .rehearsal import Rehearsal
    from .site import SiteLinter

    found, checks = Report(site.policy), Checks(site)
    files = [os.path.abspath(file) for file in site.files]
    linter = SiteLinter(files, site.policy, Places(), found, site.has_tests)
    for problem in site.policy_problems:
        message = ': '.join(filter(None, (problem.key, problem.message)))
        found.add('invalid-policy', problem.key, message, (problem.file, problem.line))
    linter.check_files()
    rehearsal = Rehearsal(site.policy) if rehearses else None

    # By name, so that the order in the files has no say in which example a finding shows.
    partitions = []
    for system in sorted(site.chosen_systems(detect=False)):
        with site.system(system) as own:
            if site.detects_remotely and (enabling := site.session.enabling_files - {''}):
                linter.report_remote_detection(system, min(enabling))
            own.sort(key=lambda partition: partition.name)
            partitions += own
            for partition in own:
                linter.check_partition(partition)
            progress = partial(terminal.progress, label=system)
            for outcome, where in plain_jobs.resolve_all(own, site.policy, progress):
                is_tried = not site.has_tests  # which may add what a filter wants
                linter.check_job(
                    rehearsal.checked(outcome) if rehearsal and is_tried else outcome, where
                )
            if site.has_tests:
                checks.run(progress)
    for outcome in sorted(checks.outcomes, key=lambda outcome: outcome.label):
        linter.check_job(rehearsal.checked(outcome) if rehearsal else outcome, [outcome.label])

    all_tests = site.has_tests and not site.has_filters
    environs = dict(sorted(site.environ_names.items()))
    tests = policy.Tests(checks.tags, checks.names) if all_tests else None
    policy.check_selectors(site.policy, policy.Layout(environs, site.features), tests, found)
    for test, message in site.unmatched_classes({name.class_name for name in checks.names}):
        found.add('matches-nothing', test, message)
    if not site.options.system:
        declared = {resource for partition in partitions for resource in partition.resources}
        policy.check_settings(site.policy, declared, found)
    if all_tests:
        linter.check_templates(partitions, checks.outcomes)
    return found


def _lines(report: Json) -> Iterator[tuple[str, str]]:
    for found in report['findings']:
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
    yield f'{report["errors"]} error(s), {report["warnings"]} warning(s).', 'heading'
