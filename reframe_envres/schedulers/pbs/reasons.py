"""The comment of a job that PBS keeps waiting, in plain words."""

import re
from functools import lru_cache

from ...model.cluster import Reason

_SHORTAGE = re.compile(r'Insufficient amount of (?:queue |server )?resource:? (\w+)')
_NO_HOSTS = re.compile('No available resources|Not enough .*nodes|has too few free resources')
_ORDINARY = re.compile('^$|top job|strict sorted order|preempt enough')
_MEANINGS = {
    'limit': 'it would exceed a limit that it shares with other jobs',
    'Queue not started': 'an admin has stopped the queue',
    'ineligible state': 'hosts that it needs are down or offline',
    'reservation': 'hosts that it needs are reserved',
    '[Dd]edicated|primetime': 'it may not run at this time of day',
}


@lru_cache(maxsize=256)
def explain(state: str, comment: str) -> Reason:
    if state == 'H':
        return Reason(comment or 'state H', 'it is held, or waits for another job', is_hold=True)
    if state == 'W':
        return Reason(comment or 'state W', 'its time to begin has not come', is_hold=True)
    shortage = _SHORTAGE.search(comment)
    topic = shortage[1] if shortage else 'nodes' if _NO_HOSTS.search(comment) else ''
    if comment.startswith('Can Never Run'):
        lacking = f'no hosts have the {topic} that it asks for' if shortage else 'no hosts fit it'
        return Reason(comment, lacking, never_clears=True, topic=topic)
    # PBS says the same of a chunk that is larger than any host.
    if topic or _ORDINARY.search(comment):
        meaning = 'not enough is free' if topic else 'other jobs come first'
        return Reason(comment or 'no comment', meaning, is_ordinary=True, topic=topic)
    known = (meaning for pattern, meaning in _MEANINGS.items() if re.search(pattern, comment))
    return Reason(comment, next(known, 'the scheduler holds it back'))
