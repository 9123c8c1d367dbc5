"""`reframe-envres lint`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..serial import Json
from ..tools.facts import Outcome, Partition
from ..tools.lint import plain_jobs, policy, usage
from ..tools.lint.collection import Collection
from ..tools.lint.places import Places
from ..tools.lint.site import SiteLinter
from . import options, output

if TYPE_CHECKING:
    from ..host.offline.site import Site


@click.command()
@options.reframe_options
@click.option('--strict', is_flag=True, help='Fail on warnings too.')
@options.as_json
def lint(strict: bool, as_json: bool, **given: Any) -> int:
    """Find what is wrong in a site's resources and its policy.

    It checks every system in the files, or that of --system. With -c it checks the tests too,
    which runs their hooks as `explain` does.

    \b
    Examples:
      reframe-envres lint -C site.py
      reframe-envres lint -C site.yaml --policy envres.yaml -c checks/ -R --strict
    """
    with options.loaded_site(given) as site:
        report = _check(site).document()
    if as_json:
        output.show_json(report)
    else:
        output.show(_lines(report))
    return int(bool(report['errors'] or (strict and report['warnings'])))


def _check(site: 'Site') -> Collection:
    from ..host.offline.checks import Checks

    found, checks = Collection(site.policy.levels), Checks(site)
    files = [os.path.abspath(file) for file in site.files]
    linter = SiteLinter(
        files, site.policy, Places(lambda file: Path(file).read_bytes()), found, checks.are_wanted
    )
    for problem in site.policy_problems:
        message = ': '.join(filter(None, (problem.key, problem.message)))
        found.add('invalid-policy', problem.key, message, (problem.file, problem.line))
    linter.check_files()

    partitions: dict[str, Partition] = {}
    tested: list[Outcome] = []
    for system in site.chosen_systems(detect=False):
        if site.enabling_files and site.detects_remotely(system):
            linter.report_remote_detection(system, min(site.enabling_files))
        own = site.partitions(system)
        partitions |= {partition.name: partition for partition in own}
        for partition in own:
            linter.check_partition(partition)
        for job in output.progress(list(plain_jobs.choose(own, site.policy)), system):
            scope = job.scope
            outcome = site.plain_job(job.partition, scope.environ, scope.tags, scope.phase)
            linter.check_job(outcome, job.partition, job.examples, job.count)
        if checks.are_wanted:
            tested += checks.outcomes(system, output.progress)
    for outcome in tested:
        linter.check_job(outcome, partitions.get(outcome.scope.partition), [outcome.label])

    whole_site = not site.options.system
    all_tests = checks.are_wanted and not checks.are_filtered
    environs = {name: names for system in site.all_systems for name, names in site.names_in(system)}
    policy.check_selectors(site.policy, environs, checks.tags if all_tests else None, found)
    if whole_site:
        policy.check_settings(site.policy, list(partitions.values()), found)
    if all_tests:
        usage.check_templates(partitions.values(), tested, linter)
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
            yield f'    in {", ".join(where)}' + f', and {more} more' * (more > 0), 'reason'
    yield f'{report["errors"]} error(s), {report["warnings"]} warning(s).', 'heading'
