"""Tell whether a queue takes jobs from this user, by its access lists and its limits on jobs."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ....model.resources import describe_amount
from ...words import running_at_once
from . import fitting, queues
from .facts import Facts, QueueSettings, Resources
from .queues import Given, Route

# PBS refuses a job at each of these limits. At max_run, it takes the job and does not start it.
_ON_QUEUED = ('max_queued', 'queued_jobs_threshold')
_ON_RUNNING = 'max_run'
_ENTRY = re.compile(r'\[\s*([ougp])\s*:\s*([^=\]]+?)\s*=\s*([^\]\s]+)\s*\]')
_EVERYONE = ('PBS_ALL', 'PBS_GENERIC')
_DEFAULT_PROJECT = '_pbs_project_default'


def barring_list(record: Mapping[str, Any], user: str, groups: Sequence[str]) -> str:
    """Name the queue's access list that keeps the user out, if one does."""

    def is_the_user(name: str, allows: bool) -> bool:
        own, _, host = name.partition('@')  # We don't know what the server calls this host.
        return own == user and (allows or host in ('', '*'))

    for kind, matches in (('user', is_the_user), ('group', lambda name, _: name in groups)):
        is_in_force = str(record.get(f'acl_{kind}_enable')) == 'True'
        if is_in_force and not _admits(str(record.get(f'acl_{kind}s', '')), matches):
            return f'acl_{kind}s'
    return ''


def _admits(listed: str, matches: Callable[[str, bool], bool]) -> bool:
    """The first entry that matches decides. A bare + lets in those whom none matches."""
    entries = [entry.strip() for entry in listed.split(',')]
    for entry in entries:
        allows = not entry.startswith('-')
        if matches(entry.lstrip('+-'), allows):
            return allows
    return '+' in entries


def limits_on_jobs(record: Mapping[str, Any], user: str, group: str) -> dict[str, Resources]:
    """Give the limits of a queue or the server that hold for this user, and those of projects."""
    texts = {name: record.get(name, '') for name in (*_ON_QUEUED, _ON_RUNNING)}
    for name in _ON_QUEUED:
        if isinstance(by_resource := record.get(f'{name}_res'), dict):
            texts |= {f'{name}_res.{key}': text for key, text in by_resource.items()}
    if 'max_queuable' in record:
        texts['max_queuable'] = f'[o:PBS_ALL={record["max_queuable"]}]'
    limits = {}
    for name in sorted(texts):
        entries = _ENTRY.findall(str(texts[name]))
        found = {kind: amount for kind, whose, amount in entries if whose in _EVERYONE}
        for kind, whose, amount in entries:
            if (kind, whose) in (('u', user), ('g', group)):
                found[kind] = amount
            elif kind == 'p' and whose not in _EVERYONE:
                found[f'p:{whose}'] = amount
        if found:
            limits[name] = found
    return limits


def can_fill(facts: Facts, route: Route) -> bool:
    parts = (facts['server'], facts['queues'].get(route.name, {}))
    return any(name != _ON_RUNNING for part in parts for name in part.get('limits_on_jobs', ()))


def takes_any_number(facts: Facts, route: Route) -> bool:
    """Tell whether a queue turns no job of this user's away, if that keeps to its limits."""
    queue = facts['queues'].get(route.name, {})
    fills = any(name != _ON_RUNNING for name in queue.get('limits_on_jobs', ()))
    return not fills and 'barred_by' not in queue and not route.onward


def why_closed(facts: Facts, route: Route, given: Given) -> str:
    """A routing queue is closed too if all of its destinations are."""
    if route.name not in facts['queues']:
        return ''
    queue, place = facts['queues'][route.name], f"PBS's queue {route.name!r}"
    if 'barred_by' in queue:
        return f'{place} is closed to this user ({queue["barred_by"]})'
    asked = queues.totals(facts, given, queues.chunks_of(facts, route.name, given))
    for owner, settings in ((place, queue), ("PBS's server", facts['server'])):
        if broken := next(_broken_alone(facts, settings, given, asked), ''):
            return f'{owner} allows {broken}'
    onward = [why_closed(facts, to, given) for to in route.onward]
    return onward[0] if onward and all(onward) else ''


def _broken_alone(
    facts: Facts, settings: QueueSettings, given: Given, asked: Mapping[str, float]
) -> Iterator[str]:
    """Describe the limits that the job breaks by itself. Each subjob of an array counts."""
    jobs = running_at_once(given.get('-J', '').partition('%')[0])
    project = f'p:{given.get("-P", _DEFAULT_PROJECT)}'
    for name, amounts in settings.get('limits_on_jobs', {}).items():
        key = name.partition('.')[2]
        needed = 1 if name == _ON_RUNNING else jobs * (asked.get(key, 0) if key else 1)
        kinds = ['o', 'u', project if project in amounts else 'p']
        if '-W group_list' not in given:
            kinds.append('g')
        for kind in filter(amounts.__contains__, kinds):
            most = fitting.amount(facts, key, amounts[kind])
            if most is not None and most < needed:
                said = queues.describe(facts, key, most) if key else describe_amount('jobs', most)
                yield f'{said} ({name})'
