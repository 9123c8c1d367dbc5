"""Put the comment of a job that PBS keeps waiting into plain words."""

import re
from typing import NamedTuple

from ...model.forecast import Reason

_SHORTAGE = re.compile(
    r'Insufficient amount of (?:(?P<place>queue|server) )?resource:? (?P<key>\w+)'
)
# These name a limit of max_run_res: one for everybody alike, or one for a name or for all.
_RUN_LIMITS = (
    re.compile(
        r'(?P<place>Queue|Server) (?:\S+ )?per-(?P<entity>user|group|project) limit reached on '
        r'resource (?P<key>\w+)'
    ),
    re.compile(
        r"would exceed (?P<entity>overall|user|group|project) (?:(?P<name>\S+)'s )?limit on "
        r'resource (?P<key>\w+) in (?P<place>queue|complex)'
    ),
)
_NO_HOSTS = re.compile('No available resources|Not enough .*nodes|has too few free resources')
_ORDINARY = re.compile('^$|top job|strict sorted order|preempt enough')
_MAY_NEED_ADMIN = {
    'Queue not started': 'an admin has stopped the queue',
    'ineligible state': 'the hosts that it needs are not free',
}
_MEANINGS = {
    **_MAY_NEED_ADMIN,
    'limit': 'it would exceed a limit that it shares with other jobs',
    'reservation': 'hosts that it needs are reserved',
    '[Dd]edicated|primetime': 'it may not run at this time of day',
}


class NamedLimit(NamedTuple):
    """A comment says that the job lacks this."""

    key: str  # This is the resource.
    place: str  # This is 'host', 'queue' or 'server'.
    entity: str = ''  # A limit in max_run_res is for this user or group, such as 'u:PBS_GENERIC'.


def named_limit(comment: str) -> NamedLimit | None:
    if found := _SHORTAGE.search(comment):
        return NamedLimit(found['key'], found['place'] or 'host')
    for found in filter(None, (pattern.search(comment) for pattern in _RUN_LIMITS)):
        everybody = 'PBS_ALL' if found['entity'] == 'overall' else 'PBS_GENERIC'
        entity = f'{found["entity"][0]}:{found.groupdict().get("name") or everybody}'
        place = 'queue' if found['place'].lower() == 'queue' else 'server'
        return NamedLimit(found['key'], place, entity)
    return None


def explain(state: str, comment: str) -> Reason:
    if state == 'H':
        return Reason(comment or 'state H', 'it is held, or waits for another job', is_hold=True)
    if state == 'W':
        return Reason(comment or 'state W', 'its time to begin has not come', is_hold=True)
    named = named_limit(comment)
    limit = ' '.join(named).strip() if named else 'hosts' if _NO_HOSTS.search(comment) else ''
    if comment.startswith('Can Never Run'):
        lacking = f'there is too little {named.key} for it' if named else 'no hosts fit it'
        return Reason(comment, lacking, never_clears=True, limit=limit)
    # PBS says the same of a chunk that is larger than any host.
    if (limit and not (named and named.entity)) or _ORDINARY.search(comment):
        meaning = 'not enough is free' if limit else 'other jobs come first'
        return Reason(comment or 'no comment', meaning, is_ordinary=True, limit=limit)
    pattern = next((pattern for pattern in _MEANINGS if re.search(pattern, comment)), '')
    meaning = _MEANINGS.get(pattern, 'the scheduler holds it back')
    return Reason(comment, meaning, limit=limit, may_need_admin=pattern in _MAY_NEED_ADMIN)
