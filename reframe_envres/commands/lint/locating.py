"""Find the line in the user's files that a finding about a job comes from."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...model.findings import Finding
from ...model.job import GPU_COUNT, GPU_RESOURCE, Job
from ...model.layers import Layer, Line
from ...model.selectors import Scope
from ...plugin.offline.outcomes import FileLine, Outcome, TestSource
from ...policy.rules import Policy
from .places import NOWHERE, Place, Places


@dataclass
class Locator:
    files: Sequence[str]  # The site's configuration files.
    policy: Policy
    places: Places

    def locate(self, finding: Finding, outcome: Outcome) -> Place:
        """Point at the highest layer that has a part in the finding."""
        scope, test = outcome.job.scope, outcome.test
        if test and finding.code == 'test-failed':
            return self._locate_failure(test, outcome.failed_at)
        named = {source.origin.rule for source in finding.sources} - {''}
        rules = self.policy.rules_for(scope) if named else []
        if rule := next((rule for rule in rules if rule.name in named), None):
            return Place(rule.file, rule.line)
        layer, texts = max(_clues(finding, outcome.job), default=(Layer.TEST, []))
        if layer is Layer.DEFAULTS:
            return self._locate_default(scope, texts)
        if layer is Layer.ENVIRONMENT:
            place = self.places.find(self.files, [*texts, scope.environ], scope.environ)
            return place._replace(owners=(f'environment {scope.environ}',))
        if layer is Layer.COMMAND_LINE:
            return NOWHERE
        if layer is Layer.ACCESS or not test:
            owner = scope.partition.partition(':')[2]
            place = self.places.find(self.files, [*texts, owner], owner)
            return place._replace(owners=(scope.partition,))
        attributes = outcome.scheduler.syntax.attributes
        names = [
            d.name for d in outcome.directives if not set(d.sources).isdisjoint(finding.sources)
        ]
        texts = [GPU_COUNT if text == GPU_RESOURCE else text for text in texts]
        return self._locate_in(test, [*texts, *filter(None, map(attributes.get, names))])

    def _locate_default(self, scope: Scope, resources: Sequence[str]) -> Place:
        own = [rule for rule in self.policy.rules_for(scope) if rule.settings.defaults]
        own = [rule for rule in own if rule.settings.defaults.keys() & resources] or own
        return Place(own[-1].file, own[-1].line) if own else NOWHERE

    def _locate_in(self, test: TestSource, texts: Sequence[str]) -> Place:
        """Look in the test's own class and in its bases. If that fails, point at the class."""
        owners = (test.class_name or test.name,)
        for wanted in (texts, [test.class_name]):
            for file, name in test.classes:
                if (place := self.places.find([file], wanted, name, strict=True)).line:
                    return place._replace(owners=owners)
        return Place(test.file or None, None, owners)

    def _locate_failure(self, test: TestSource, lines: Sequence[FileLine]) -> Place:
        place = self._locate_in(test, [])
        for name, line in lines:
            file = test.file if test.file.endswith(name) else os.path.abspath(name)
            if os.path.isfile(file):
                return place._replace(file=file, line=line)
        return place


def _clues(finding: Finding, job: Job) -> Iterator[tuple[Layer, list[str]]]:
    """Give each layer that has a part in the finding, with the text to look for in its file."""
    resources: set[str | None] = {finding.subject}
    for source in finding.sources:
        origin = source.origin
        resources.add(origin.resource)
        if isinstance(source, Line) or origin.layer is Layer.DEFAULTS:
            yield origin.layer, [origin.resource or source.text]
    yield from ((b.layer, [b.resource]) for b in job.bindings if b.resource in resources)
