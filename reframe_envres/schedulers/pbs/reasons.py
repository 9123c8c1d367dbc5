"""Put the comment of a job that PBS keeps waiting into plain words.

A comment may have the site's names of queues, hosts or resources, or the text of a hook, which may
look like anything. So each pattern has to match from the start of the scheduler's own words.
"""

import re
from typing import NamedTuple

from ...model.forecast import Reason

_PREFIX = re.compile('^(Not Running|Can Never Run): ')
_SHORTAGE = re.compile(
    r'Insufficient amount of (?:(?P<place>queue|server) )?resource:? (?P<key>[\w-]+)'
)
# These name a limit of max_run_res: one for everybody alike, or one for a name or for all.
_RUN_LIMITS = (
    re.compile(
        r'(?P<place>Queue|Server) (?:\S+ )?per-(?P<entity>user|group|project) limit reached on '
        r'resource (?P<key>[\w-]+)'
    ),
    re.compile(
        r"would exceed (?P<entity>overall|user|group|project) (?:(?P<name>\S+)'s )?limit on "
        r'resource (?P<key>[\w-]+) in (?P<place>queue|complex)'
    ),
)
_NO_HOSTS = re.compile(
    r'No available resources|Not enough [a-z ]*nodes|\w+ set .* has too few free resources'
)
_ORDINARY = re.compile(
    '$|Job would (interfere with a|conflict with reservation or) top job'
    "|Job would break strict sorted order|Can't preempt enough"
)
_SHARED_LIMIT = (
    r'(Queue \S+|Server) (job|per-\w+) limit|\w+ has reached .* limit|would exceed .*limit'
    '|Number of concurrent running subjobs'
)
_TIME_OF_DAY = (
    'Dedicated time|Job would cross dedicated time|Job will (run in|cross into) (non-?)?primetime'
)
_MAY_NEED_ADMIN = {
    'Queue not started': 'an admin has stopped the queue',
    'Node is in an ineligible state': 'the hosts that it needs are not free',
}
_MEANINGS = {
    **_MAY_NEED_ADMIN,
    _SHARED_LIMIT: 'it would exceed a limit that it shares with other jobs',
    'Job would interfere with a confirmed reservation': 'hosts that it needs are reserved',
    _TIME_OF_DAY: 'it may not run at this time of day',
}


class NamedLimit(NamedTuple):
    """A comment says that the job lacks this."""

    key: str  # This is the resource.
    place: str  # This is 'host', 'queue' or 'server'.
    entity: str = ''  # A limit in max_run_res is for this user or group, such as 'u:PBS_GENERIC'.


def named_limit(comment: str) -> NamedLimit | None:
    words = _PREFIX.sub('', comment)
    if found := _SHORTAGE.match(words):
        return NamedLimit(found['key'], found['place'] or 'host')
    for found in filter(None, (pattern.match(words) for pattern in _RUN_LIMITS)):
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
    named, words = named_limit(comment), _PREFIX.sub('', comment)
    limit = ' '.join(named).strip() if named else 'hosts' if _NO_HOSTS.match(words) else ''
    if comment.startswith('Can Never Run'):
        lacking = f'there is too little {named.key} for it' if named else 'no hosts fit it'
        return Reason(comment, lacking, never_clears=True, limit=limit)
    # PBS says the same of a chunk that is larger than any host.
    if (limit and not (named and named.entity)) or _ORDINARY.match(words):
        meaning = 'not enough is free' if limit else 'other jobs come first'
        return Reason(comment or 'no comment', meaning, is_ordinary=True, limit=limit)
    pattern = next((pattern for pattern in _MEANINGS if re.match(pattern, words)), '')
    meaning = _MEANINGS.get(pattern, 'the scheduler holds it back')
    return Reason(comment, meaning, limit=limit, may_need_admin=pattern in _MAY_NEED_ADMIN)
