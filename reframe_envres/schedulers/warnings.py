"""Warn of what any scheduler takes, though it does not do what its author expects."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress

from ..model.findings import Fault, Findings, joined
from ..model.job import Request
from ..model.layers import Layer, Line
from ..model.printing import brief
from ..model.secrets import EXPORTING, masked
from .header import Option

_VARIABLE = re.compile(r'\$(?:[A-Za-z_]\w*|\{[^}]{0,80}\}|\([^)]{0,80}\))')
_PREFIXES = {'#SBATCH': 'Slurm', '#PBS': 'PBS', '#BSUB': 'LSF', '#$': 'SGE', '#OAR': 'OAR'}


def check_empty(
    options: Iterable[Option], may_be_empty: Collection[str], findings: Findings
) -> None:
    for option in options:
        # To ReFrame, `-J flag` is `--flag=`. So a plugin's option is suspect only if a template
        # wrote it.
        is_meant = option.value == '' and (option.known or option.line.origin.values)
        if is_meant and option.name not in may_be_empty and option.layer is not Layer.DERIVED:
            findings.add(
                'empty-value',
                option.name,
                f'{option} has no value. Give it one, or set it to None to leave it out.',
                [option],
            )


def check_variables(options: Iterable[Option], findings: Findings) -> None:
    """A plugin may expand those in its own options."""
    for option in options:
        for line in option.sources if option.known and '$' in option.text else ():
            if line.origin.layer is not Layer.DERIVED and (found := _VARIABLE.search(line.text)):
                variable = 'its $' if option.name in EXPORTING else found[0]
                findings.add(
                    'unexpanded-variable',
                    option.name,
                    f'{line} reaches the scheduler with {variable} as it stands, because no shell '
                    'reads a directive. Write the value, or take it from os.environ.',
                    [line],
                )


def report_long_option(line: Line, findings: Findings) -> None:
    message = (
        f'{line} is not an option of this scheduler, which has none with two dashes. '
        'Keep its rule from this partition, as with schedulers: [slurm].'
    )
    findings.add('foreign-option', masked(line.text), message, [line])


def check_foreign_lines(request: Request, prefix: str, findings: Findings) -> None:
    for line in request.lines:
        start = line.text.partition(' ')[0]
        if start in _PREFIXES and start != prefix:
            findings.add(
                'foreign-option',
                start,
                f"{line} is a line for {_PREFIXES[start]}, which is not this partition's "
                'scheduler, so it is not merged and no limit sees it. Set it through a resource.',
                [line],
            )


def check_stray_directives(request: Request, prefix: str, findings: Findings) -> None:
    for stray in stray_directives(request.job.commands, prefix):
        findings.add(
            'stray-directive',
            masked(stray)[:100],
            f'{brief(stray)} is among the commands. The scheduler ignores it if any command '
            'comes first; it is not merged, and no limit sees it. Move it to job.options.',
        )


def stray_directives(commands: Iterable[str], prefix: str) -> list[str]:
    """Find the directives among a job's commands, but not in a script that the job writes."""
    text, strays = '\n'.join(commands), []
    for found in re.finditer(rf'^ *({prefix}\b.*)', text, re.MULTILINE) if prefix in text else ():
        before = text[: found.start()]
        if '<<' in before or before.count('"') % 2 or before.count("'") % 2:
            break
        strays.append(found[1])
    return strays


def check_lowered(
    option: Option, amount: Callable[[str], float], less: str, findings: Findings
) -> None:
    """`access` and a template's fixed words beat a test's attributes, to its author's surprise."""
    for own in option.overridden if is_the_sites(option.line) else ():
        with suppress(Fault):  # The merge has reported that already.
            is_stated = own.layer is Layer.DERIVED and own.name == option.name
            if is_stated and amount(option.text) < amount(own.text):
                report_lowered(option.name, less, own, [option.line], findings)


def is_the_sites(line: Line) -> bool:
    """Tell whether the partition has this very text, and no test has chosen its value."""
    origin = line.origin
    is_fixed = origin.layer > Layer.DERIVED and line.text in (origin.template or '')
    return origin.layer is Layer.ACCESS or is_fixed


def report_lowered(
    subject: str, less: str, own: object, winners: Sequence[Line], findings: Findings
) -> None:
    by_template = winners[-1].origin.template
    code, place = ('template', 'the template') if by_template else ('access', 'access')
    findings.add(
        f'lowered-by-{code}',
        subject,
        f'the job gets {less} than its test asks for with {own}, because {joined(winners)} wins. '
        f'Take that out of {place}, or make it a default of the policy.',
        [own, *winners],
    )
