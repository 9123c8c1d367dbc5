"""Fill a partition's templates with the bound values."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache

from ..model.diagnostics import Fault, Findings, suggestion
from ..model.job import GPU_COUNT, GPU_RESOURCE, JobSpec, MemoryRequest, Request
from ..model.layers import Layer, Line, Origin, brief
from ..model.templates import Placeholder, Template, check_option_text, parse_template
from ..schedulers.base import Scheduler
from ..schedulers.reading import as_emitted
from . import memory
from .bind import Catalogue, Resource, bind, catalogue
from .limit import Limiter

_MOST_REMEMBERED = 256


def fill(job: JobSpec, scheduler: Scheduler, limiter: Limiter) -> Request:
    findings, offer = limiter.findings, catalogue(job.templates, scheduler, limiter.settings)
    resources = bind(job.bindings, offer, limiter.settings)
    asked = MemoryRequest()
    if offer.has_size:
        has_line = offer.uses(offer.max)
        asked = memory.read_memory_request(
            resources, offer.size, offer.max, has_line, scheduler, limiter
        )

    lines: list[Line] = []
    left_out: list[str] = []
    for name, resource in resources.items():
        if name in offer.templates:
            filled, unused = _fill_resource(resource, offer, scheduler, findings)
            lines += filled
            left_out += unused
        # An alias can move the size away and leave the max, which needs no template.
        elif resource.top.layer is not Layer.DEFAULTS and any(
            key not in offer.meaningful(name) and _is_lost(resource, key, job, scheduler)
            for key in resource.values
        ):
            report_unknown(resource, offer.templates, findings)
    options = (
        *_as_lines(job.access, Layer.ACCESS),
        *lines,
        *_as_lines(job.options, Layer.JOB_OPTIONS),
        *_as_lines(job.cli_options, Layer.COMMAND_LINE),
    )
    for line in options:
        if not line.text.isprintable():
            with findings.catching(line.origin.layer.label, line):
                check_option_text(line.text)
    return Request(job, options, (), _gpus(resources, offer), asked, tuple(left_out))


@lru_cache(maxsize=1024)
def _as_lines(texts: tuple[str, ...], layer: Layer) -> tuple[Line, ...]:
    return tuple(Line(text, Origin(layer)) for text in texts)


def _fill_resource(
    resource: Resource, offer: Catalogue, scheduler: Scheduler, findings: Findings
) -> tuple[list[Line], list[str]]:
    """Its lines, and the templates that gave none."""
    name, values, known = resource.name, resource.values, len(findings)
    is_plain = all(type(value) in (str, int, type(None)) for value in values.values())
    given = (*values.items(), *resource.layers.values(), *resource.replaced)
    key = is_plain and (name, resource.top.layer, resource.by_policy, given, *resource.top.values)
    if key in offer.filled:
        return offer.filled[key]
    texts = _templates_for(resource, offer, scheduler, findings)
    filler = Filler(resource, scheduler, findings, name in offer.portable, offer.optional(name))
    lines = filler.lines(texts)
    report_stray_keys(resource, offer.meaningful(name), findings)
    used = {line.origin.template for line in lines}
    filled = lines, [f'{text!r}, with {resource}' for text in texts if text not in used]
    if key and len(findings) == known and len(offer.filled) < _MOST_REMEMBERED:
        offer.filled[key] = filled
    return filled


def _is_lost(resource: Resource, key: str, job: JobSpec, scheduler: Scheduler) -> bool:
    """With no template. Not so if the value is unset, or `access` gives it to its namesake."""
    given = _given_by(job.access, scheduler)
    named = (given.get(str(name).replace('_', '-')) for name in (resource.name, key))
    return resource.values[key] is not None and resource.text(key) not in named


@lru_cache(maxsize=1024)
def _given_by(access: tuple[str, ...], scheduler: Scheduler) -> dict[str, str]:
    lines = _as_lines(access, Layer.ACCESS)
    preamble = tuple(as_emitted(line, scheduler.prefix) for line in lines)
    options = scheduler.merge(Request(JobSpec(), lines, preamble), Findings()).options
    # As typed too, for a scheduler that we can't read.
    pairs = [*(text.partition('=')[::2] for text in access), *((o.name, o.text) for o in options)]
    return {
        name.rpartition(' ')[2].lstrip('-').replace('_', '-'): value
        for name, value in pairs
        if value
    }


def _templates_for(
    resource: Resource, offer: Catalogue, scheduler: Scheduler, findings: Findings
) -> tuple[str, ...]:
    texts = offer.templates[resource.name]
    is_portable_gpu = resource.name == 'gpu' and resource.name in offer.portable
    if not (is_portable_gpu and texts) or resource.values.get('type') is None:
        return texts
    if not scheduler.portable_typed_gpu and resource.values.get(GPU_COUNT):
        findings.add(
            'dropped-request',
            'gpu',
            f'{resource.source("type")} has no effect: this scheduler has no standard name for '
            'a type of GPU. Give the partition a gpu template of its own.',
        )
    return scheduler.portable_typed_gpu or texts


def _gpus(resources: dict[str, Resource], offer: Catalogue) -> int:
    names = (
        name for name in ('gpu', GPU_RESOURCE) if name in resources and name in offer.templates
    )
    ranked = sorted((resources[name] for name in names), key=lambda resource: resource.top.layer)
    counts = [resource.text(GPU_COUNT) for resource in reversed(ranked)]
    return next((int(count) for count in counts if count.isdecimal() and len(count) < 10), 0)


def report_unknown(resource: Resource, known: Iterable[str], findings: Findings) -> None:
    findings.add(
        'unused-gpu-request' if resource.top.implicit else 'unknown-resource',
        resource.name,
        f'{resource} has no effect: the partition has no resource named {resource.name!r}.'
        + (suggestion(resource.name, known) or " Add it to the partition's resources."),
    )


def report_stray_keys(resource: Resource, known: Collection[str], findings: Findings) -> None:
    """A misspelt key would leave a lower layer's value in force without a word."""
    stray = [
        key
        for key in resource.values
        if key not in known and resource.layers[key] is not Layer.DEFAULTS
    ]
    if (
        not known
        or not stray
        or any(
            (found.code, found.subject) == ('unbound-placeholder', resource.name)
            for found in findings
        )
    ):
        return
    for key in stray:
        layer = resource.layers[key]
        unbound = [name for name in known if resource.layers.get(name, -1) < layer]
        hint = suggestion(str(key), unbound)
        alone = len(unbound) == len(known)
        findings.add(
            'unknown-key' if hint or alone else 'surplus-key',
            resource.name,
            f'{resource.source(key)} has no effect: no template uses {key!r}.'
            + (hint or f' The keys are {", ".join(sorted(known))}.'),
        )


@dataclass
class Filler:
    resource: Resource
    scheduler: Scheduler
    findings: Findings
    portable: bool = False
    optional: Collection[str] = ()  # a line that needs one of these is left out while it is unset

    def lines(self, texts: tuple[str, ...]) -> list[Line]:
        resource, values = self.resource, self.resource.values
        templates = []
        for text in texts:
            try:
                templates.append(parse_template(text))
            except Fault as fault:
                place = f'the template {brief(text)} of {resource}'
                self.findings.add(fault.code, resource.name, f'{place}: {fault}')

        unset = {key for key, value in values.items() if value is None}
        absent = set(self.optional).difference(values.keys() - unset)
        wanted = [
            template
            for template in templates
            if (unset | absent).isdisjoint(template.keys) and (values or not template.keys)
        ]
        complete = [template for template in wanted if values.keys() >= set(template.keys)]
        on_purpose = any(unset.intersection(template.keys) for template in templates) or not values
        for template in wanted:
            if template in complete:
                continue
            if not values.keys().isdisjoint(template.keys) or not (complete or on_purpose):
                self._report_unbound('unbound-placeholder', template, templates)
            elif complete:
                self._report_unbound('unbound-line', template, templates)
        self._report_lost(templates, complete, absent, unset)

        filled = {template: self._fill(template) for template in complete}
        if all(filled.values()) and not (resource.by_policy or self.portable):
            for template in templates:
                self._compare_with_stock(template, filled.get(template))
        return [line for template in complete if (line := filled[template])]

    def _report_unbound(self, code: str, template: Template, others: list[Template]) -> None:
        values = self.resource.values
        missing = [key for key in template.keys if key not in values]
        surplus = set(map(str, values)).difference(*(other.keys for other in others))
        hint = next(filter(None, (suggestion(key, missing) for key in sorted(surplus))), '')
        outcome = ', so that line is left out' if code == 'unbound-line' else ''
        self.findings.add(
            code,
            self.resource.name,
            f'{self.resource} gives no value for {", ".join(map(repr, missing))} in the template '
            f'{template.text!r}{outcome}.{hint} Bind a value, or None to leave the line out.',
        )

    def _report_lost(
        self, templates: list[Template], complete: list[Template], absent: set[str], unset: set[str]
    ) -> None:
        """A line that needs an optional key takes its other keys with it."""
        lost = (self.resource.values.keys() - unset).difference(*(t.keys for t in complete))
        for template in templates:
            if (needs := absent.intersection(template.keys)) and lost.intersection(template.keys):
                self.findings.add(
                    'dropped-request',
                    self.resource.name,
                    f'{self.resource} has no effect: the template {template.text!r} also needs '
                    f'{min(needs)!r}, which is not in force. Give that key a line of its own.',
                )

    def _fill(self, template: Template) -> Line | None:
        resource, scheduler = self.resource, self.scheduler
        with self.findings.catching(resource.name, resource):
            pieces = [
                part.format(resource.values) if isinstance(part, Placeholder) else part
                for part in template.parts
            ]
            unquoted = template.is_one_placeholder or scheduler.is_verbatim(template.text)
            bound = tuple(map(resource.bound, template.keys))
            layer = max((value.layer for value in bound), default=resource.top.layer)
            replaced = tuple(value for value in resource.replaced if value.key in template.keys)
            by_policy = self.portable or resource.by_policy
            return Line(
                ''.join(pieces) if unquoted else scheduler.fill(pieces),
                Origin(
                    layer, resource.name, template.text, bound, replaced, self.portable, by_policy
                ),
            )
        return None

    def _compare_with_stock(self, template: Template, line: Line | None) -> None:
        if any(f'<{key}>' in template.text for key in template.keys):
            return  # this template was written for us
        values = self.resource.top.values
        try:
            for part in template.parts:
                if isinstance(part, Placeholder) and values.get(part.key) is not None:
                    part.format(values)  # holds stock's formatting to our limits
            stock = template.text.format_map(values)
        except KeyError:
            stock = None
        except (Fault, ValueError, TypeError, OverflowError):
            return  # stock fails the test, or writes nonsense
        is_unset = any(key in values and values[key] is None for key in template.keys)
        if stock and is_unset and not self.scheduler.reads_none(stock):
            return  # stock writes nonsense
        ours = line.text if line else None
        if stock != ours and (stock is None or self.scheduler.accepts(stock)):
            self.findings.add(
                'changed-from-stock',
                self.resource.name,
                f'{self.resource} gives {repr(ours) if line else "no line"} for the template '
                f'{template.text!r}, where stock ReFrame gives {repr(stock) if stock else "none"}.',
            )
