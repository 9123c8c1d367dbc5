"""Fill a partition's templates with the bound values."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from ..model.findings import Fault, Findings, suggestion
from ..model.job import GPU_COUNT, Job, Request
from ..model.layers import Layer, Line, Origin, brief
from ..model.secrets import masked
from ..model.templates import LINE_END, Placeholder, Template, check_option_text, parse_template
from ..schedulers.base import Scheduler
from ..schedulers.parsing import as_emitted
from . import memory, unparsed
from .catalogue import Catalogue, catalogue
from .job_values import JobValues
from .limits import Limiter
from .unused import report_lost_bindings, report_stray_keys, report_unknown
from .values import ResourceValues, bind

_MOST_REMEMBERED = 256


def fill(values: JobValues, limiter: Limiter) -> Request:
    job, scheduler, findings, settings = (
        values.job,
        values.scheduler,
        values.findings,
        limiter.settings,
    )
    offer = catalogue(job.templates, scheduler, settings)
    resources = bind(job, offer, settings)
    if job.set_from_outside:
        report_lost_bindings(job, job.set_from_outside, findings)
    for resource in resources:
        for key in [key for key, value in resource.values.items() if _has_braces(value)]:
            if resource.spelling is not None or key in offer.meaningful(resource.name):
                values.put_into(resource, key)
    asked = memory.read_memory_request(resources, offer, values, limiter)
    gpus = 0 if scheduler.knows_options else unparsed.count_gpus(resources, offer, values)
    if not scheduler.reads_directives:
        job = unparsed.with_time_limit(resources, values, limiter)

    # A scheduler that passes through has only their order to go by.
    placed = _in_place(_as_lines(job.options, Layer.JOB_OPTIONS), Layer.JOB_OPTIONS)
    for index, line in enumerate(_as_lines(job.cli_options, Layer.COMMAND_LINE)):
        placed.append((Layer.COMMAND_LINE + index + 0.5, line))
    left_out: list[str] = []
    for resource in resources:
        if resource.spelling is not None or resource.name in offer.templates:
            filled, unused = _fill_resource(resource, offer, values)
            placed += ((_place_of(line, resource), line) for line in filled)
            left_out += unused
        # An alias can move the size away and leave the max, which needs no template.
        elif resource.top.layer is not Layer.DEFAULTS and any(
            key not in offer.meaningful(resource.name) and _is_lost(resource, key, job, scheduler)
            for key in resource.values
        ):
            report_unknown(resource, offer.templates, findings)
    placed += _in_place(filter(None, map(values.in_option, settings.options)), Layer.DEFAULTS)
    placed.sort(key=lambda entry: entry[0])
    options = (*_as_lines(job.access, Layer.ACCESS), *(line for _, line in placed))
    if not all(line.text.isprintable() for line in options):
        options = tuple(_one_per_line(options, scheduler, findings))
    return Request(job, options, (), gpus, asked, tuple(left_out), tuple(values.sums))


def _one_per_line(
    options: Iterable[Line], scheduler: Scheduler, findings: Findings
) -> Iterator[Line]:
    """An option may end in a newline, or go on with further directives, as it may without us."""
    for line in options:
        texts = [line.text]
        with findings.catching(line.origin.layer.label, line):
            check_option_text(line.text)
            first, *others = (text.rstrip(LINE_END) for text in line.text.split('\n'))
            start = f'{scheduler.prefix} -'
            texts = [first] if first or not others else []
            texts += (
                text[len(start) - 1 :] if text.startswith(start) else text
                for text in others
                if text.strip()
            )
        yield from (Line(text, line.origin._replace()) for text in texts)


def _has_braces(value: object) -> bool:
    items = value if isinstance(value, list | tuple) else (value,)
    return any(isinstance(item, str) and '{' in item for item in items)


def _in_place(lines: Iterable[Line], layer: Layer) -> list[tuple[float, Line]]:
    return [(layer, line) for line in lines]


def _place_of(line: Line, resource: ResourceValues) -> float:
    """The lines of a test and of its environment keep stock's order among themselves."""
    if line.origin.is_override:
        is_typed = line.origin.layer is Layer.COMMAND_LINE
        return line.origin.layer + (resource.top.position if is_typed else 0)
    return Layer.DEFAULTS if resource.top.layer is Layer.DEFAULTS else Layer.TEST


@lru_cache(maxsize=1024)
def _as_lines(texts: tuple[str, ...], layer: Layer) -> tuple[Line, ...]:
    return tuple(Line(text, Origin(layer)) for text in texts)


def _fill_resource(
    resource: ResourceValues, offer: Catalogue, job_values: JobValues
) -> tuple[list[Line], list[str]]:
    """Its lines, and the templates that gave none."""
    name, values, findings = resource.name, resource.values, job_values.findings
    is_plain = not resource.job_values and resource.top.layer < Layer.OVERRIDES
    is_plain &= all(type(value) in (str, int, type(None)) for value in values.values())
    given = (*values.items(), *resource.layers.values(), *resource.replaced, resource.spelling)
    key = is_plain and (name, resource.top.layer, resource.by_policy, given, *resource.top.values)
    if key in offer.filled:
        return offer.filled[key]
    known, texts = len(findings), resource.spelling
    if texts is None:
        texts = _templates_for(resource, offer, job_values.scheduler, findings)
        lines = Filler(resource, job_values, name in offer.portable, offer.optional(name)).lines(
            texts
        )
        report_stray_keys(resource, offer.meaningful(name), findings)
    else:
        lines = Filler(resource, job_values, portable=True).lines(texts)
    used = {line.origin.template for line in lines}
    filled = lines, [f'{text!r}, with {resource}' for text in texts if text not in used]
    is_shared = len(findings) == known and not any(line.origin.job_values for line in lines)
    if key and is_shared and len(offer.filled) < _MOST_REMEMBERED:
        offer.filled[key] = filled
    return filled


def _is_lost(resource: ResourceValues, key: str, job: Job, scheduler: Scheduler) -> bool:
    """With no template. Not so if the value is unset, or `access` gives it to its namesake."""
    given = _given_by(job.access, scheduler)
    named = (given.get(str(name).replace('_', '-')) for name in (resource.name, key))
    return resource.values[key] is not None and resource.text(key) not in named


@lru_cache(maxsize=1024)
def _given_by(access: tuple[str, ...], scheduler: Scheduler) -> dict[str, str]:
    lines = _as_lines(access, Layer.ACCESS)
    preamble = tuple(as_emitted(line, scheduler.prefix) for line in lines)
    options = scheduler.merge(Request(Job(), lines, preamble), Findings()).options
    # As typed too, for a scheduler that we can't read.
    pairs = [*(text.partition('=')[::2] for text in access), *((o.name, o.text) for o in options)]
    return {
        name.rpartition(' ')[2].lstrip('-').replace('_', '-'): value
        for name, value in pairs
        if value
    }


def _templates_for(
    resource: ResourceValues, offer: Catalogue, scheduler: Scheduler, findings: Findings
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


@dataclass
class Filler:
    resource: ResourceValues
    job_values: JobValues
    portable: bool = False
    optional: Collection[str] = ()  # a line that needs one of these is left out while it is unset

    def __post_init__(self) -> None:
        self.scheduler, self.findings = self.job_values.scheduler, self.job_values.findings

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
            f'{masked(template.text)!r}{outcome}.{hint} Bind a value, or None to leave the line '
            'out.',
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
                    f'{self.resource} has no effect: the template {masked(template.text)!r} '
                    f'also needs {min(needs)!r}, which is not in force. Give that key a line of '
                    'its own.',
                )

    def _fill(self, template: Template) -> Line | None:
        resource, scheduler = self.resource, self.scheduler
        with self.findings.catching(resource.name, resource):
            own = {name: self.job_values.get(name) for name in template.job_values}
            values = resource.values | own if own else resource.values
            pieces = [
                part.format(values) if isinstance(part, Placeholder) else part
                for part in template.parts
            ]
            unquoted = template.is_one_placeholder or scheduler.is_verbatim(template.text)
            text = ''.join(pieces) if unquoted else scheduler.fill(pieces)
            return Line(text, self._origin(template, own))
        return None

    def _origin(self, template: Template, job_values: Mapping[str, object]) -> Origin:
        resource, keys = self.resource, template.keys
        givers = (resource.givers[key] for key in keys)
        top = max(givers, key=lambda binding: binding.layer, default=resource.top)
        is_alone = resource.spelling is not None
        for key in keys if resource.job_values else ():
            job_values = {**job_values, **resource.job_values.get(key, {})}
        return Origin(
            top.layer,
            resource.name,
            template.text,
            tuple(map(resource.bound, keys)),
            tuple(value for value in resource.replaced if is_alone or value.key in keys),
            self.portable,
            self.portable or resource.by_policy or bool(job_values),
            top.rule,
            tuple((name, str(value)) for name, value in job_values.items()),
        )

    def _compare_with_stock(self, template: Template, line: Line | None) -> None:
        if template.job_values or any(f'<{key}>' in template.text for key in template.keys):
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
        if stock and is_unset and not self.scheduler.accepts_none(stock):
            return  # stock writes nonsense
        ours, stock = line.text if line else None, stock and stock.rstrip(LINE_END)
        if stock != (ours and ours.rstrip(LINE_END)) and (
            stock is None or self.scheduler.accepts(stock)
        ):
            self.findings.add(
                'changed-from-stock',
                self.resource.name,
                f'{self.resource} gives {repr(masked(ours)) if ours else "no line"} for the '
                f'template {masked(template.text)!r}, where stock ReFrame gives '
                f'{repr(masked(stock)) if stock else "none"}.',
            )
