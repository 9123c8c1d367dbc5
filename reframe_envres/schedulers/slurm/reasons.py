"""Slurm's reasons for a pending job, in plain words."""

import re
from functools import lru_cache

from ...model.cluster import ANY_TOPIC, Reason

_ORDINARY = {
    'None|Prolog|SchedDefer|Cleaning|BurstBuffer.*': 'the scheduler is getting to it',
    'Priority': 'other jobs come first',
    'Resources': 'the nodes are busy',
    'Licenses': 'the licences are in use',
    'JobArrayTaskLimit': 'other tasks of its array are running',
}
_NEVER_CLEAR = {
    'PartitionTimeLimit': 'it asks for more time than the partition allows',
    'PartitionNodeLimit': 'the partition does not allow that number of nodes, or they are down',
    'MaxMemPerLimit': 'it asks for more memory than the partition allows',
    'PartitionConfig': "the partition's nodes or settings do not allow it",
    'BadConstraints': 'no set of nodes fits it',
    'QOSMax.*Per(Job|Node(?!Per)).*': 'it is over a limit of its QOS',
    'AssocMax.*Per(Job|Node).*': 'it is over a limit of its account',
    'QOSMin.*': 'it is below a minimum of its QOS',
    'InvalidQOS|QOSNotAllowed': 'it may not use that QOS there',
    'InvalidAccount|AccountNotAllowed': 'it may not use that account there',
    '.*permitted to use this partition.*': 'its account, QOS or group may not use the partition',
    'DependencyNeverSatisfied': 'a job that it depends on has failed',
}
_OTHERS = {
    '(QOS|Assoc)Grp.*(Minutes|Wall).*': 'the budget of its QOS or account is spent or in use',
    '(QOS|Assoc)?(Max|Grp).*Jobs?.*': 'its QOS or account allows no more jobs at once',
    '(QOS|Assoc|Max).*': 'it would exceed a limit that the jobs of its QOS or account share',
    'Partition(Down|Inactive)': 'an admin has stopped the partition',
    'ReqNodeNotAvail.*|Nodes required.*': 'nodes that it needs are down, drained or reserved',
    'Reservation.*': 'its reservation is not available',
    'BeginTime': 'its time to begin has not come',
    'Dependency': 'it waits for another job',
    '.*': 'see JOB REASON CODES in the manual of squeue',
}
# The limits on a sum over jobs, which one job can also break alone.
_SHARED_LIMIT = re.compile(
    r'(?:(?:QOS|Assoc)Grp|(?:QOS)?Max)(Cpu|Mem|Node|GRES|License)(?:ory)?'
    r'(?:PerUser|PerAccount)?(?:Limit)?'
)


@lru_cache(maxsize=256)
def explain(text: str, has_a_choice: bool) -> Reason:
    if re.search('Held|Hold|held', text):
        return Reason(text, 'it is held, until someone releases it', is_hold=True)
    for meanings in (_ORDINARY, _NEVER_CLEAR, _OTHERS):
        for pattern, meaning in meanings.items():
            if re.fullmatch(pattern, text):
                shared = _SHARED_LIMIT.fullmatch(text)
                reason = Reason(text, meaning, meanings is _ORDINARY, meanings is _NEVER_CLEAR)
                if reason.never_clears and has_a_choice:
                    return reason._replace(never_clears=False, topic=ANY_TOPIC)
                return reason._replace(topic=shared[1].lower()) if shared else reason
    return Reason(text, '')
