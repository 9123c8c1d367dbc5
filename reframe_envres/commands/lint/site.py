"""Check a site's own files, and the jobs that they give."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

import yaml

from ...model.codes import Level
from ...model.findings import Fault, Finding, joined
from ...model.job import GPU_COUNT, GPU_RESOURCE, Job
from ...model.layers import Layer
from ...model.secrets import masked
from ...model.templates import keys_of, parse_template
from ...plugin.offline.checks import Checks
from ...plugin.offline.outcomes import Outcome
from ...plugin.offline.site import BrokenSystem, SitePartition
from ...policy.rules import Policy
from ...schedulers import scheduler_named
from . import variables
from .locating import Locator
from .places import Place, Places, Where
from .report import Report

# These codes say that a job does not suit a partition, which is no fault if it never runs there.
_ABOUT_THE_NODES = ('cannot-run', 'unknown-amount')


@dataclass
class SiteLinter:
    files: Sequence[str]
    policy: Policy
    places: Places
    found: Report
    with_tests: bool

    def check_files(self) -> None:
        for file in self.files:
            for clock, line in self.places.unquoted_clocks(file):
                self.found.add(
                    'clock-as-number',
                    clock,
                    f'YAML reads {clock} as the number {yaml.safe_load(clock)}, which Slurm takes '
                    f"for minutes. Write '{clock}', in quotes.",
                    Place(file, line),
                )

    def report_remote_detection(self, system: str, enabling_file: str) -> None:
        self.found.add(
            'remote-detect',
            'remote_detect',
            'the job of remote_detect installs its own ReFrame, which cannot import '
            'reframe_envres if it loads this file. Switch the plugin on with the file that '
            '`reframe-envres config-path` names, or install it in remote_install.',
            Place(enabling_file, self.places.find([enabling_file], ['reframe_envres'], '').line),
            Where(system),
        )

    def report_broken(self, system: str, broken: BrokenSystem) -> None:
        name = system.partition(':')[0]
        # What ReFrame names in quotes is usually the culprit.
        quoted = re.findall(r"'([^']+)'", broken.reason)
        place = self.places.find(self.files, [*quoted, name], name, strict=True)
        message = f'{str(broken).rstrip(".")}. Correct it, or remove the system.'
        self.found.add('broken-system', system, message, place._replace(owners=(system,)))

    def check_partition(self, partition: SitePartition) -> None:
        """Find what is wrong in a partition, whether or not a job uses it."""
        owner = partition.name.partition(':')[2]

        def add(code: str, subject: str, message: str, text: str) -> None:
            finding = self.policy.finding(code, subject, message)
            place = self.places.last(self.files, text, owner)._replace(owners=(partition.name,))
            self.found.take(finding, lambda: place, Where(partition.name, partition.name))

        for name, count in Counter(name for name, _ in partition.resources).items():
            if count > 1:
                message = (
                    f'the resource {name!r} is declared {count} times, and only the last counts. '
                    'Keep one.'
                )
                add('duplicate-template', name, message, name)
        texts = list(partition.job.access)
        for name, templates in partition.resources:
            texts += templates
            for text in templates:
                try:
                    parse_template(text)
                except Fault as fault:
                    add(fault.code, name, f'the template {masked(text)!r}: {fault}', text)
        for text in texts:
            for name, hint in scheduler_named(partition.job.scheduler).dialect.misspellings(text):
                add('misspelt-option', name, _misspelt(name, repr(masked(text)), hint), text)

    def check_templates(
        self, partitions: Iterable[SitePartition], checks: Checks, has_all: bool
    ) -> None:
        """Find the templates that no job uses.

        Without all tests, only those that are required count.
        """
        bound: dict[str, set[str]] = defaultdict(set)
        for outcome in (outcome for outcome in checks.outcomes if outcome.resolution):
            bound[outcome.job.scope.partition].update(b.resource for b in outcome.job.bindings)
        with_jobs = set(bound)
        for partition in partitions:
            rules = [
                r.settings
                for r in self.policy.without_advice().rules
                if r.selector.matches_partition(partition.scope)
            ]
            environs = (environ.resources for environ in partition.environs.values())
            names = bound[partition.name].union(*environs, *(rule.defaults for rule in rules))
            names |= {binding.resource for rule in rules for binding in rule.overrides}
            names |= {
                to for rule in rules for (name, _), (to, _) in rule.aliases.items() if name in names
            }
            for name in [name for name, _ in partition.job.templates if name not in names]:
                message = (
                    f'no test, environment or default uses the resource {name!r}. Remove it, or '
                    'correct its name.'
                )
                found = self.policy.finding('unused-template', name, message)
                if found.refuses and partition.name in with_jobs:  # Its jobs go without it.
                    message = (
                        f'no job uses the resource {name!r}. Set its values, or give it a default.'
                    )
                elif not has_all or checks.suite.may_use(
                    GPU_COUNT if name == GPU_RESOURCE else name
                ):
                    continue
                place = self.places.find(self.files, [name], partition.name.partition(':')[2])
                place = place._replace(owners=(partition.name,))
                self.found.add(
                    'unused-template', name, message, place, Where(partition.name, partition.name)
                )

    def check_job(self, outcome: Outcome, where: Where, with_notes: bool = True) -> None:
        locator = Locator(self.files, self.policy, self.places)
        exported = variables.check(outcome, self.policy)
        for finding in (*self._own(outcome), *self._extra(outcome), *exported):
            if with_notes or finding.level is not Level.NOTE:
                locate = cache(partial(locator.locate, finding, outcome))
                self.found.take(finding, locate, where)

    def _own(self, outcome: Outcome) -> Iterator[Finding]:
        """Give the job's own findings. Some have another level in `lint` than in a run."""

        def at(level: Level, finding: Finding) -> Finding:
            return self.policy.finding(*finding[:3], level, finding.sources)

        for finding in outcome.findings:
            code, subject = finding.code, finding.subject
            is_of_plain_job = code == 'unbound-placeholder' and not outcome.test
            if code == 'unused-gpu-request' and not outcome.job.is_local:
                yield at(Level.WARNING, finding)
            elif code == 'changed-from-stock' and _replaces_a_default(subject, outcome):
                yield at(Level.NOTE, finding)
            elif is_of_plain_job and _may_be_completed(subject, outcome.job):
                if not self.with_tests:
                    message = f'{finding.message} Or have every test set it.'
                    yield at(Level.WARNING, finding._replace(message=message))
            elif code in _ABOUT_THE_NODES and self._stands_for_some_tests(outcome):
                continue
            elif code != 'broken-template':  # That is reported with its partition.
                yield finding

    def _stands_for_some_tests(self, outcome: Outcome) -> bool:
        """Tell whether this is the plain job of a rule's tags or tests, beside the real tests.

        Only the real ones tell on which partitions they run.
        """
        scope = outcome.job.scope
        return self.with_tests and not outcome.test and bool(scope.tags or scope.test.shown)

    def _extra(self, outcome: Outcome) -> Iterator[Finding]:
        for directive in outcome.directives:
            for lost in directive.overridden:
                layer = lost.origin.layer
                is_meant = layer is Layer.DEFAULTS or directive.sources[-1].origin.is_override
                if not is_meant and lost.text != directive.text:
                    winners = joined(directive.sources)
                    message = (
                        f'{lost} loses to {winners}. Remove one of them, unless that is meant.'
                    )
                    # It is normal for access to lose to a higher layer, but to lose to itself is a
                    # slip.
                    is_at_odds = directive.sources[-1].origin.layer is layer is Layer.ACCESS
                    usual = Level.WARNING if is_at_odds else None
                    yield self.policy.finding(
                        'layer-conflict', directive.name, message, usual, [lost, *directive.sources]
                    )
        # The findings about the site's own lines are reported with their partition.
        for line in outcome.lines:
            if not line.origin.resource and line.origin.layer not in (Layer.DERIVED, Layer.ACCESS):
                for name, hint in outcome.scheduler.dialect.misspellings(line.text):
                    message = _misspelt(name, str(line), hint)
                    yield self.policy.finding('misspelt-option', name, message, about=[line])


def _replaces_a_default(option: str, outcome: Outcome) -> bool:
    """Tell whether the finding is about a partition's default, which wins without the plugin."""
    return any(
        found.name == option and lost.origin.layer is Layer.ACCESS
        for found in outcome.directives
        for lost in found.overridden
    )


def _misspelt(name: str, place: str, hint: str) -> str:
    return f'the scheduler knows no {name!r}, as in {place}.{hint}'


def _may_be_completed(resource: str, job: Job) -> bool:
    """An environment may set some keys, and leave the others to its tests."""
    keys = keys_of(dict(job.templates).get(resource, ())) | {'type'}
    return all(keys.issuperset(b.values) for b in job.bindings if b.resource == resource)
