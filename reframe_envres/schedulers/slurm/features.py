"""Read Slurm's feature expressions. They go from left to right, so `a|b&c` is `(a|b)&c`."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from ...model.findings import Fault

MAX_TOKENS = 400

_TOKEN = re.compile(r'\*\d{1,9}|[^\s&|,()\[\]*!]+|\S', re.ASCII)


@dataclass(frozen=True)
class Join:
    operator: str  # This is '&' or '|'.
    left: 'Expression'
    right: 'Expression'


@dataclass(frozen=True)
class Counted:
    """`a*2` means that at least two of the job's nodes have the feature."""

    inner: 'Expression'
    count: int


@dataclass(frozen=True)
class Bracket:
    """`[a|b]` asks for the same alternative on all nodes, and `[a*1&b*2]` for several counts."""

    inner: 'Expression'


Expression = str | Join | Counted | Bracket


def parse(text: str) -> Expression:
    # Slurm overlooks an operator at the very end.
    tokens = _TOKEN.findall(re.sub(r'(?<=[^&|,])[&|,]$', '', text.strip()))
    if len(tokens) > MAX_TOKENS:
        raise Fault(
            'invalid-value',
            f'the constraint has more than {MAX_TOKENS} features and operators. Shorten it.',
        )
    tokens.reverse()
    return _chain(tokens, closer='')


def _chain(tokens: list[str], closer: str) -> Expression:
    expression = _operand(tokens)
    while tokens and tokens[-1] in '&|,':
        expression = Join(tokens.pop().replace(',', '&'), expression, _operand(tokens))
    found = tokens.pop() if tokens else ''
    if found != closer:
        raise _unexpected(found)
    return expression


def _operand(tokens: list[str]) -> Expression:
    token = tokens.pop() if tokens else ''
    operand: Expression = token
    if token == '(':
        operand = _chain(tokens, ')')
    elif token == '[':
        operand = Bracket(_chain(tokens, ']'))
    elif token[:1] in '&|,)]*!':
        raise _unexpected(token)
    if tokens and tokens[-1].startswith('*') and tokens[-1] != '*':
        return Counted(operand, int(tokens.pop()[1:]))
    return operand


def _unexpected(token: str) -> Fault:
    what = f'an unexpected {token!r}' if token else 'an unfinished part'
    return Fault(
        'invalid-value',
        f'the constraint has {what}. Join features with & or |, as in (intel|amd)&ib.',
    )


def operands(expression: Expression, operator: str) -> Iterator[Expression]:
    """Give `a`, `b` and `c` of `a&b&c`."""
    if isinstance(expression, Join) and expression.operator == operator:
        yield from operands(expression.left, operator)
        yield from operands(expression.right, operator)
    else:
        yield expression


def is_per_node(expression: Expression) -> bool:
    """Tell whether it says the same of each node, whatever the job's other nodes are."""
    if isinstance(expression, Join):
        return is_per_node(expression.left) and is_per_node(expression.right)
    return isinstance(expression, str)


def allows(expression: Expression, features: Collection[str]) -> bool:
    """Tell whether a node with these features can be one of the job's."""
    if isinstance(expression, str):
        return expression in features
    if isinstance(expression, Bracket) and has_counts(expression):
        return any(allows(term, features) for term in operands(expression.inner, '&'))
    if isinstance(expression, Bracket | Counted):
        return allows(expression.inner, features)
    combine = all if expression.operator == '&' else any
    return combine(allows(side, features) for side in (expression.left, expression.right))


def has_counts(expression: Expression) -> bool:
    return bool(counts(expression))


def alternatives(expression: Expression) -> list[Expression]:
    """Give the choices of a `[a|b]` in it. All of a job's nodes must share one of them."""
    return [
        choice
        for part in operands(expression, '&')
        if isinstance(part, Bracket) and not has_counts(part)
        for choice in operands(part.inner, '|')
    ]


def counts(expression: Expression) -> list[Counted]:
    if isinstance(expression, Join):
        return counts(expression.left) + counts(expression.right)
    if isinstance(expression, Bracket):
        return counts(expression.inner)
    return [expression] if isinstance(expression, Counted) else []


def names(text: str) -> list[str]:
    return [token for token in _TOKEN.findall(text) if token[0] not in '&|,()[]*!']
