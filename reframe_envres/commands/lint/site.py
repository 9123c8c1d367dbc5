"""Findings about a site's own files and the jobs that they give."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import yaml

from ...model.diagnostics import Diagnostic, Fault, Severity, joined
from ...model.job import JobSpec
from ...model.layers import Layer
from ...model.templates import keys_of, parse_template
from ...plugin.offline.outcomes import Outcome
from ...plugin.offline.site import Partition
from ...policy.rules import Policy
from ...schedulers import scheduler_named
from .findings import Report
from .places import NOWHERE, Place, Places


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
                    (file, line),
                )

    def report_remote_detection(self, system: str, enabling_file: str) -> None:
        self.found.add(
            'remote-detect',
            'remote_detect',
            'the job of remote_detect installs its own ReFrame, which cannot import '
            'reframe_envres if it loads this file. Switch the plugin on with the file that '
            '`reframe-envres config-path` names, or install it in remote_install.',
            (enabling_file, None),
            system,
        )

    def check_partition(self, partition: Partition) -> None:
        """What is wrong whether or not anything binds it."""
        owner = partition.name.partition(':')[2]

        def add(code: str, subject: str, message: str, text: str) -> None:
            diagnostic = self.policy.diagnostic(code, subject, message)
            locate = partial(self.places.last, self.files, text, owner)
            self.found.take(diagnostic, locate, [partition.name])

        for name, count in Counter(name for name, _ in partition.resources).items():
            if count > 1:
                message = (
                    f'the resource {name!r} is declared {count} times, and only the last counts. '
                    'Keep one.'
                )
                add('duplicate-template', name, message, name)
        texts = list(partition.spec.access)
        for name, templates in partition.resources:
            texts += templates
            for text in templates:
                try:
                    parse_template(text)
                except Fault as fault:
                    add(fault.code, name, f'the template {text!r}: {fault}', text)
        for text in texts:
            for name, hint in scheduler_named(partition.spec.scheduler).misspellings(text):
                add('misspelt-option', name, _misspelt(name, repr(text), hint), text)

    def check_templates(self, partitions: Iterable[Partition], tested: Iterable[Outcome]) -> None:
        """Those that nobody binds."""
        bound: dict[str, set[str]] = defaultdict(set)
        for outcome in tested:
            bound[outcome.job.scope.partition].update(b.resource for b in outcome.job.bindings)
        for partition in partitions:
            rules = [
                r.settings
                for r in self.policy.rules
                if r.selector.matches_partition(partition.name, partition.features)
            ]
            environs = (environ.resources for environ in partition.environs.values())
            names = bound[partition.name].union(*environs, *(rule.defaults for rule in rules))
            names |= {binding.resource for rule in rules for binding in rule.overrides}
            names |= {
                to for rule in rules for (name, _), (to, _) in rule.aliases.items() if name in names
            }
            for name in [name for name, _ in partition.spec.templates if name not in names]:
                message = (
                    f'no test, environment or default binds the resource {name!r}. Remove it, or '
                    'correct its name.'
                )
                place = self.places.find(self.files, [name], partition.name.partition(':')[2])
                self.found.add('unused-template', name, message, place, partition.name)

    def check_job(self, outcome: Outcome, where: Sequence[str]) -> None:
        for diagnostic in (*self._own(outcome), *self._extra(outcome)):
            self.found.take(diagnostic, partial(self._locate, diagnostic, outcome), where)

    def _own(self, outcome: Outcome) -> Iterator[Diagnostic]:
        for diagnostic in outcome.diagnostics:
            code, subject, message, _ = diagnostic
            if code == 'broken-template':
                continue  # reported with its partition
            if code == 'unused-gpu-request' and not scheduler_named(outcome.job.scheduler).is_local:
                yield self.policy.diagnostic(code, subject, message, Severity.WARNING)
            elif (
                code != 'unbound-placeholder'
                or outcome.test
                or not _may_be_completed(subject, outcome.job)
            ):
                yield diagnostic
            elif not self.with_tests:
                message += ' Or have every test bind it.'
                yield self.policy.diagnostic(code, subject, message, Severity.WARNING)

    def _extra(self, outcome: Outcome) -> Iterator[Diagnostic]:
        for directive in outcome.resolution.directives if outcome.resolution else ():
            for lost in directive.overridden:
                layer = lost.origin.layer
                is_meant = layer is Layer.DEFAULTS or directive.sources[-1].origin.is_override
                if not is_meant and lost.text != directive.text:
                    winners = joined(directive.sources)
                    message = (
                        f'{lost} loses to {winners}. Remove one of them, unless that is meant.'
                    )
                    usual = Severity.WARNING if layer is Layer.ACCESS else Severity.NOTE
                    yield self.policy.diagnostic('layer-conflict', directive.name, message, usual)
        # Those of the site's own lines are reported with their partition.
        for line in outcome.lines:
            if not line.origin.resource and line.origin.layer not in (Layer.DERIVED, Layer.ACCESS):
                for name, hint in scheduler_named(outcome.job.scheduler).misspellings(line.text):
                    message = _misspelt(name, str(line), hint)
                    yield self.policy.diagnostic('misspelt-option', name, message)

    def _locate(self, diagnostic: Diagnostic, outcome: Outcome) -> Place:
        """The highest layer that the message speaks of."""
        rules = (
            rule for rule in self.policy.rules if rule.settings.overrides or rule.settings.options
        )
        for rule in rules if ', rule ' in diagnostic.message else ():
            if re.search(rf' in {re.escape(rule.name)}(?!\d)', diagnostic.message):
                return rule.file, rule.line
        named = [line for line in outcome.lines if str(line) in diagnostic.message]
        clues = [(line.origin.layer, [line.origin.resource or line.text]) for line in named]
        resources = [
            b
            for b in outcome.job.bindings
            if diagnostic.subject == b.resource or f' {b.resource}.' in diagnostic.message
        ]
        clues += [(binding.layer, [binding.resource]) for binding in resources]
        if not clues and outcome.resolution:  # a line too wrong to be read gives no directive
            clues = [
                (layer, [diagnostic.subject])
                for layer in Layer
                if f'({layer.label})' in diagnostic.message
            ]
        layer, texts = max(
            clues,
            default=(Layer.DEFAULTS if 'policy defaults' in diagnostic.message else Layer.TEST, []),
        )
        scope, test = outcome.job.scope, outcome.test
        if layer is Layer.DEFAULTS:
            own = [
                r for r in self.policy.rules if r.selector.matches(scope) and r.settings.defaults
            ]
            own = [rule for rule in own if rule.settings.defaults.keys() & texts] or own
            return (own[-1].file, own[-1].line) if own else NOWHERE
        if layer is Layer.ENVIRONMENT:
            return self.places.find(self.files, texts, scope.environ)
        if layer is Layer.COMMAND_LINE:
            return NOWHERE
        if layer is Layer.ACCESS or not test:
            owner = scope.partition.partition(':')[2]
            return self.places.find(self.files, [*texts, owner], owner)
        _, line = self.places.find(
            [test.file], [*texts, test.class_name], test.class_name, strict=True
        )
        return test.file or None, line


def _misspelt(name: str, place: str, hint: str) -> str:
    return f'the scheduler knows no {name!r}, as in {place}.{hint}'


def _may_be_completed(resource: str, job: JobSpec) -> bool:
    """An environment may bind some keys, and leave the others to its tests."""
    keys = keys_of(dict(job.templates).get(resource, ())) | {'type'}
    return all(keys.issuperset(b.values) for b in job.bindings if b.resource == resource)
