"""`reframe-envres explain`."""

import json
from typing import Any

import click

from ..tools import explain as explaining
from ..tools import explain_text
from . import options, output


@click.command()
@options.reframe_options
@click.option('--diff', is_flag=True, help='Only what differs from stock ReFrame.')
@click.option('-v', '--verbose', is_flag=True, help='Name every case of a group.')
@options.as_json
def explain(diff: bool, verbose: bool, as_json: bool, **given: Any) -> int:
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
    from ..host.offline import jobs
    from ..host.offline.checks import Checks

    with options.loaded_site(given) as site:
        options.require_sound_policy(site)
        jobs.collector.with_stock = diff
        checks, outcomes = Checks(site), []
        for system in site.chosen_systems(detect=True):
            if checks.are_wanted:
                outcomes += checks.outcomes(system, output.progress)
                continue
            pairs = [(part, name) for part in site.partitions(system) for name in part.environs]
            outcomes += [site.plain_job(*pair) for pair in output.progress(pairs, system)]

    text = json.dumps(explaining.document(outcomes, diff))
    for temporary, real in checks.stage_folders.items():
        text = text.replace(json.dumps(temporary)[1:-1], json.dumps(real)[1:-1])
    explained = json.loads(text)
    if as_json:
        output.show_json(explained)
    else:
        output.show(explain_text.lines(explained, diff, verbose))
    return int(explaining.has_errors(explained))
