"""Fill the templates of one resource with its values, and report what goes wrong."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from ..model.findings import Fault, suggestion
from ..model.layers import Line, Origin
from ..model.printing import brief
from ..model.secrets import masked
from ..model.templates import LINE_END, Placeholder, Template, parse_template
from . import job_values
from .context import Context
from .values import ResourceValues


@dataclass
class Filler:
    context: Context
    resource: ResourceValues
    portable: bool = False
    optional: Collection[str] = ()  # A line that needs one of these is left out while it is unset.

    def _report(self, code: str, message: str) -> None:
        self.context.findings.add(code, self.resource.name, message, [self.resource])

    def lines(self, texts: tuple[str, ...]) -> list[Line]:
        resource, values = self.resource, self.resource.values
        templates = []
        for text in texts:
            try:
                templates.append(parse_template(text))
            except Fault as fault:
                place = f'the template {brief(text)} of {resource}'
                self._report(fault.code, f'{place}: {fault}')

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
        self._report(
            code,
            f'{self.resource} gives no value for {", ".join(map(repr, missing))} in the template '
            f'{masked(template.text)!r}{outcome}.{hint} Set a value, or None to leave the line '
            'out.',
        )

    def _report_lost(
        self, templates: list[Template], complete: list[Template], absent: set[str], unset: set[str]
    ) -> None:
        """A line that needs an optional key takes its other keys with it."""
        lost = (self.resource.values.keys() - unset).difference(*(t.keys for t in complete))
        for template in templates:
            if (needs := absent.intersection(template.keys)) and lost.intersection(template.keys):
                self._report(
                    'dropped-request',
                    f'{self.resource} has no effect: the template {masked(template.text)!r} '
                    f'also needs {min(needs)!r}, which is not in force. Give that key a line of '
                    'its own.',
                )

    def _fill(self, template: Template) -> Line | None:
        resource, context = self.resource, self.context
        with context.findings.catching(resource.name, resource):
            own = {name: job_values.value_of(context, name) for name in template.job_values}
            values = resource.values | own if own else resource.values
            pieces = [
                part.format(values) if isinstance(part, Placeholder) else part
                for part in template.parts
            ]
            unquoted = template.is_one_placeholder or context.syntax.is_verbatim(template.text)
            text = ''.join(pieces) if unquoted else context.dialect.quote(pieces)
            return Line(text, self._origin(template, own))
        return None

    def _origin(self, template: Template, used: Mapping[str, object]) -> Origin:
        """`used` has the job values in the template itself."""
        resource, keys = self.resource, template.keys
        givers = (resource.givers[key] for key in keys)
        top = max(givers, key=lambda binding: binding.layer, default=resource.top)
        is_alone = resource.spelling is not None
        for key in keys:
            used = {**used, **resource.job_values.get(key, {})}
        return Origin(
            layer=top.layer,
            resource=resource.name,
            template=template.text,
            values=tuple(map(resource.bound, keys)),
            replaced=tuple(value for value in resource.replaced if is_alone or value.key in keys),
            portable=self.portable,
            by_policy=self.portable or resource.by_policy or bool(used),
            rule=top.rule,
            job_values=tuple((name, str(value)) for name, value in used.items()),
        )

    def _compare_with_stock(self, template: Template, line: Line | None) -> None:
        if template.job_values or any(f'<{key}>' in template.text for key in template.keys):
            return  # This template was written for us.
        values = self.resource.top.values
        try:
            for part in template.parts:
                if isinstance(part, Placeholder) and values.get(part.key) is not None:
                    part.format(values)  # This holds ReFrame's own formatting to our limits.
            stock = template.text.format_map(values)
        except KeyError:
            stock = None
        except (Fault, ValueError, TypeError, OverflowError):
            return  # ReFrame alone fails the test, or writes nonsense.
        is_unset = any(key in values and values[key] is None for key in template.keys)
        with_none = self.context.syntax.accepts_none
        if stock and is_unset and not (with_none and with_none.search(stock)):
            return  # ReFrame alone writes nonsense.
        ours, stock = line.text if line else None, stock and stock.rstrip(LINE_END)
        if stock != (ours and ours.rstrip(LINE_END)) and (
            stock is None or self.context.dialect.accepts(stock)
        ):
            self._report(
                'changed-from-stock',
                f'{self.resource} gives {repr(masked(ours)) if ours else "no line"} for the '
                f'template {masked(template.text)!r}, where ReFrame alone gives '
                f'{repr(masked(stock)) if stock else "none"}.',
            )
