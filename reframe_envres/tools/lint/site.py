"""Findings about a site's own files and the jobs that they give."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import yaml

from ...diagnostics import Diagnostic, Fault, Severity
from ...layers import Layer, Line
from ...policy.model import Policy
from ...templates import keys_of, parse_template
from ..facts import Outcome, Partition
from .collection import Collection
from .places import NOWHERE, Place, Places


@dataclass
class SiteLinter:
    files: Sequence[str]
    policy: Policy
    places: Places
    found: Collection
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
            diagnostic = Diagnostic(code, subject, message, self.found.level(code, subject))
            locate = partial(self.places.last, self.files, text, owner)
            self.found.take(diagnostic, locate, [partition.name])

        for name, count in Counter(name for name, _ in partition.resources).items():
            if count > 1:
                message = (
                    f'the resource {name!r} is declared {count} times, and only the last counts. '
                    'Keep one.'
                )
                add('duplicate-template', name, message, name)
        texts = list(partition.access)
        for name, templates in partition.resources:
            texts += templates
            for text in templates:
                try:
                    parse_template(text)
                except Fault as fault:
                    add(fault.code, name, f'the template {text!r}: {fault}', text)
        for text in texts:
            for name, hint in partition.dialect.misspellings(text):
                add('misspelt-option', name, _misspelt(name, repr(text), hint), text)

    def check_job(
        self, outcome: Outcome, partition: Partition | None, where: Sequence[str], count: int = 1
    ) -> None:
        for diagnostic in (*self._own(outcome, partition), *self._extra(outcome, partition)):
            self.found.take(diagnostic, partial(self._locate, diagnostic, outcome), where, count)

    def _own(self, outcome: Outcome, partition: Partition | None) -> Iterator[Diagnostic]:
        for diagnostic in outcome.diagnostics:
            code, subject = diagnostic.code, diagnostic.subject
            if code == 'broken-template':
                continue  # reported with its partition
            if code == 'unused-gpu-request' and not (partition and partition.dialect.is_local):
                yield diagnostic._replace(
                    severity=self.found.level(code, subject, Severity.WARNING)
                )
            elif (
                code == 'unbound-placeholder'
                and not outcome.test
                and partition
                and _may_be_completed(subject, outcome, partition)
            ):
                if not self.with_tests:
                    message = f'{diagnostic.message} Or have every test bind it.'
                    yield Diagnostic(
                        code, subject, message, self.found.level(code, subject, Severity.WARNING)
                    )
            else:
                yield diagnostic

    def _extra(self, outcome: Outcome, partition: Partition | None) -> Iterator[Diagnostic]:
        for directive in outcome.resolution.directives if outcome.resolution else ():
            winners = ' and '.join(map(str, directive.sources))
            for lost in directive.overridden:
                layer = lost.origin.layer
                if layer is not Layer.DEFAULTS and lost.text != directive.text:
                    usual = Severity.WARNING if layer is Layer.ACCESS else Severity.NOTE
                    yield Diagnostic(
                        'layer-conflict',
                        directive.name,
                        f'{lost} loses to {winners}. Remove one of them, unless that is meant.',
                        self.found.level('layer-conflict', directive.name, usual),
                    )
        for line in _lines(outcome):
            from_site = line.origin.layer <= Layer.ACCESS or line.origin.template
            for name, hint in (
                partition.dialect.misspellings(line.text) if partition and not from_site else ()
            ):
                yield Diagnostic(
                    'misspelt-option',
                    name,
                    _misspelt(name, str(line), hint),
                    self.found.level('misspelt-option', name),
                )

    def _locate(self, diagnostic: Diagnostic, outcome: Outcome) -> Place:
        """The highest layer that the message speaks of."""
        named = [line for line in _lines(outcome) if str(line) in diagnostic.message]
        clues = [(line.origin.layer, [line.origin.resource or line.text]) for line in named]
        resources = [
            b
            for b in outcome.bindings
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
        scope, test = outcome.scope, outcome.test
        if layer is Layer.DEFAULTS:
            rules = [
                r for r in self.policy.rules if r.selector.matches(scope) and r.settings.defaults
            ]
            rules = [rule for rule in rules if rule.settings.defaults.keys() & texts] or rules
            return (rules[-1].file, rules[-1].line) if rules else NOWHERE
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


def _lines(outcome: Outcome) -> list[Line]:
    directives = outcome.resolution.directives if outcome.resolution else ()
    return [
        line for directive in directives for line in (*directive.sources, *directive.overridden)
    ]


def _misspelt(name: str, place: str, hint: str) -> str:
    return f'the scheduler knows no {name!r}, as in {place}.{hint}'


def _may_be_completed(resource: str, outcome: Outcome, partition: Partition) -> bool:
    """An environment may bind some keys, and leave the others to its tests."""
    keys = keys_of(partition.templates.get(resource, ())) | {'type'}
    return all(keys.issuperset(b.values) for b in outcome.bindings if b.resource == resource)
