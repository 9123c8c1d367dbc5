"""The texts that the report has for each case, in the terminal's table and on the page."""

from collections.abc import Callable
from typing import NamedTuple

from . import words
from .rows import Row
from .runs import WithoutJob


class Column(NamedTuple):
    head: str  # Its head in the terminal. With none, only the page has it.
    key: str  # Its name in the page's script. With none, only the terminal has it.
    of_job: Callable[[Row], str]
    without_job: Callable[[WithoutJob], str] = lambda _: ''


def _advice_or_why_not(row: Row) -> str:
    """For an urgent job, the lines above the table say why there is no advice."""
    if not row.group.is_urgent:
        return '. '.join(filter(None, (words.advice(row), words.no_advice(row))))
    lacking = (f'none on {resource}' for resource in row.fields['no_advice'])
    return ', '.join(filter(None, (words.advice(row), *lacking)))


def _result_without_job(entry: WithoutJob) -> str:
    return entry.fate.ending['result'] if entry.fate.ending else 'none'


COLUMNS = (
    Column('test', 'test', lambda x: words.test(x.fields), lambda x: x.case['test']),
    Column('where', 'where', lambda x: words.where(x.fields), lambda x: words.where(x.case)),
    Column('result', 'result', lambda x: words.result(x.fields), _result_without_job),
    Column('reserved', 'reserved', lambda x: words.reserved(x.fields)),
    Column('hard limit', 'limit', words.hard_limit),
    Column('peak', 'peakText', words.peak),
    Column('time', 'time', lambda x: words.time(x.fields)),
    Column('verdict', 'verdict', words.findings, lambda x: '; '.join(y.name for y in x.groups)),
    Column('advice', '', _advice_or_why_not),
    Column('', 'advice', words.advice),
    Column('', 'remark', words.no_advice, words.what_is_wrong),
    Column('', 'noMax', words.why_no_max),
    Column('', 'differences', words.differences),
)
IN_TERMINAL = [column for column in COLUMNS if column.head]
ON_PAGE = [column for column in COLUMNS if column.key]
