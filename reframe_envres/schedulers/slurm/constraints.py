"""Write the AND of feature expressions in a form that Slurm reads as meant.

Slurm refuses nested parentheses and a second bracket, and ignores a feature that stands
outside a bracket with counts.
"""

import re
from collections.abc import Sequence
from functools import lru_cache, reduce

from ...model.findings import Fault
from .features import Bracket, Counted, Expression, Join, has_counts, is_per_node, operands, parse

MAX_CLAUSES = 256

# This is an AND of ORs of features, with no clause that another implies.
Clauses = frozenset[frozenset[str]]

_REFUSED = re.compile(r'\s|\([^)]*[(\[*]')


@lru_cache(maxsize=1024)
def is_read_as_meant(text: str) -> bool:
    parts = list(operands(parse(text), '&'))
    beside_count = len(parts) > 1 and any(map(has_counts, parts))
    return not (_REFUSED.search(text) or beside_count or text.count('[') > 1)


def counted_nodes(text: str) -> int:
    """Give the sum of the counts, as in `[a*2&b*1]`."""
    return sum(map(int, re.findall(r'\*(\d{1,9})', text, re.ASCII)))


@lru_cache(maxsize=1024)
def conjoin(texts: tuple[str, ...], nodes: int | None) -> str:
    """`nodes` is the job's node count, where it is known."""
    parts = list(dict.fromkeys(part for text in texts for part in operands(parse(text), '&')))
    plain = [part for part in parts if is_per_node(part)]
    special = [part for part in parts if not is_per_node(part)]
    if not special:
        return _spell_and(plain)
    if all(isinstance(part, Counted) for part in special):
        special = [Bracket(reduce(lambda left, right: Join('&', left, right), special))]
    bracket, *others = special
    if others or not isinstance(bracket, Bracket):
        raise Fault(
            'cannot-merge',
            'Slurm takes one bracket per constraint, joined to the rest by &. '
            'Write the whole condition as one bracket.',
        )
    if has_counts(bracket):
        return _spell_counts(bracket, plain, nodes)
    choices = '|'.join(_spell_term([choice]) for choice in operands(bracket.inner, '|'))
    return f'{_spell_and(plain)}&[{choices}]' if plain else f'[{choices}]'


def mean_the_same(first: str, second: str) -> bool:
    if not first or not second:
        return first == second
    try:
        return _meaning(first) == _meaning(second)
    except Fault:
        return False


def _meaning(text: str) -> tuple[Clauses, set[Expression]]:
    parts = list(operands(parse(text), '&'))
    plain = [part for part in parts if is_per_node(part)]
    return _clauses_of_all(plain), set(parts) - set(plain)


def _spell_counts(bracket: Bracket, plain: list[Expression], nodes: int | None) -> str:
    terms = [term for term in operands(bracket.inner, '&') if isinstance(term, Counted)]
    if len(terms) != len(list(operands(bracket.inner, '&'))):
        raise Fault(
            'invalid-value', 'give every part of the bracket a count, as in [intel*1&amd*2].'
        )
    counted = sum(term.count for term in terms)
    if plain and counted != nodes:
        raise Fault(
            'cannot-merge',
            'Slurm ignores a feature beside a count, and it can move inside only if the counts '
            f"({counted}) add up to the job's nodes ({nodes or 'not fixed'}). "
            f'Set --nodes={counted}, or change the counts.',
        )
    spelt = (f'{_spell_term([*plain, term.inner])}*{term.count}' for term in terms)
    return f'[{"&".join(spelt)}]'


def _spell_and(parts: Sequence[Expression]) -> str:
    spelt: list[str] = []
    leads = False
    for part in parts:
        if flat := _spell_flat(part):
            spelt.append(_enclose(flat) if len(parts) > 1 else flat)
        elif not leads and (chain := _spell_chain(part)):
            # At the front, reading from left to right does the work of outer parentheses.
            spelt.insert(0, chain)
            leads = True
        else:
            spelt += sorted(_enclose('|'.join(sorted(clause))) for clause in _clauses(part))
    return '&'.join(dict.fromkeys(spelt))


def _enclose(text: str) -> str:
    return f'({text})' if '&' in text or '|' in text else text


def _spell_flat(expression: Expression) -> str | None:
    """Write it with no parentheses, if it was typed so."""
    if isinstance(expression, Join) and isinstance(expression.right, str):
        left = _spell_flat(expression.left)
        return left and f'{left}{expression.operator}{expression.right}'
    return expression if isinstance(expression, str) else None


def _spell_chain(expression: Expression) -> str | None:
    """Write it with one level of parentheses, if it was typed so."""
    if flat := _spell_flat(expression):
        return _enclose(flat)
    assert isinstance(expression, Join)
    left, right = _spell_chain(expression.left), _spell_flat(expression.right)
    return left and right and f'{left}{expression.operator}{_enclose(right)}'


def _spell_term(parts: Sequence[Expression]) -> str:
    """Write one part of a bracket, which has a single pair of parentheses to spend."""
    flat = all(map(is_per_node, parts)) and _flatten(_clauses_of_all(parts))
    if not flat:
        raise Fault(
            'cannot-merge',
            'a part of the bracket would need nested parentheses, which Slurm refuses. '
            'Write the whole condition as one bracket, with fewer alternatives.',
        )
    return _enclose(flat)


def _flatten(clauses: Clauses) -> str | None:
    """Give the same condition as a left-to-right chain of features, if there is one."""
    for name in sorted(set().union(*clauses), reverse=True):
        if clauses == {frozenset([name])}:
            return name
        if frozenset([name]) in clauses:
            rest = _flatten(clauses - {frozenset([name])})
            return rest and f'{rest}&{name}'
        if all(name in clause for clause in clauses):
            rest = _flatten(frozenset(clause - {name} for clause in clauses))
            return rest and f'{rest}|{name}'
    return None


def _clauses_of_all(parts: Sequence[Expression]) -> Clauses:
    return _minimal({clause for part in parts for clause in _clauses(part)})


def _clauses(expression: Expression) -> Clauses:
    if isinstance(expression, str):
        return frozenset([frozenset([expression])])
    assert isinstance(expression, Join)
    left, right = _clauses(expression.left), _clauses(expression.right)
    if expression.operator == '&':
        return _minimal({*left, *right})
    return _minimal({one | other for one in left for other in right})


def _minimal(clauses: set[frozenset[str]]) -> Clauses:
    if len(clauses) > MAX_CLAUSES:
        raise Fault(
            'cannot-merge',
            f'with no nested parentheses it would take more than {MAX_CLAUSES} clauses. '
            'Simplify the constraints.',
        )
    return frozenset(one for one in clauses if not any(other < one for other in clauses))
