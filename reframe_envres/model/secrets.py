"""Hide the values of the variables in `--export` and `-v`, which may be tokens or passwords."""

import re

MASK = '***'
EXPORTING = ('--export', '-v')

_QUOTED = r""""[^"]*"|'[^']*'"""
# The list ends where the next option begins. To sbatch, -v with no value means verbose.
_LIST = re.compile(
    rf'(?<![\w-])(--export(?:=|\s+)|-[fGhIVXz]*v\s*(?=[^\s-]))((?:{_QUOTED}|(?!\s+-).)*)', re.DOTALL
)
_VALUE = re.compile(rf'(?<==)(?:{_QUOTED}|[^,])+')
_PLACEHOLDER = re.compile(r'\{[\w.]+\}|<[\w.]+>')


def masked(text: str) -> str:
    """Mask an option or a template as it was typed."""
    return _LIST.sub(lambda found: found[1] + masked_list(found[2]), text)


def masked_list(variables: str) -> str:
    """Mask a list such as `ALL,TOKEN=abc`. A template's placeholder is no secret."""
    return _VALUE.sub(
        lambda found: found[0] if _PLACEHOLDER.fullmatch(found[0]) else MASK, variables
    )


def masked_value(option: str, value: str) -> str:
    return masked_list(value) if option in EXPORTING else value


def exports(text: str) -> bool:
    """Tell whether the values that fill this template may be those of variables."""
    return bool(_LIST.search(text))
