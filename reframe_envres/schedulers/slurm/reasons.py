"""Put Slurm's reasons for a pending job into plain words.

Some reasons go on with the site's names of nodes, partitions or accounts, which may look like
anything. So each pattern has to match a whole reason, and begins with Slurm's own words.
"""

import re

from ...model.forecast import Reason

_HOLDS = {
    (
        'JobHeld(Admin|User)|JobHoldMaxRequeue|job requeued in (held|special exit) state'
        '|(launch|user env retrieval) fail[a-z ]* requeued held|slurm_cred_create failure.*'
    ): 'it is held, until someone releases it',
}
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
    r"((Job|User)'s \w+ not|uid \d+ not in group) permitted to use this partition.*": (
        'its account, QOS or group may not use the partition'
    ),
    'DependencyNeverSatisfied': 'a job that it depends on has failed',
}
# Slurm gives the reasons about nodes also for nodes that are up, and only run other jobs.
_MAY_NEED_ADMIN = {
    'Partition(Down|Inactive)': 'an admin has stopped the partition',
    'ReqNodeNotAvail.*|Nodes required.*': 'the nodes that it needs are not free',
}
_OTHERS = {
    '(QOS|Assoc)Grp.*(Minutes|Wall).*': 'the budget of its QOS or account is spent or in use',
    '(QOS|Assoc)?(Max|Grp).*Jobs?.*': 'its QOS or account allows no more jobs at once',
    '(QOS|Assoc|Max).*': 'it would exceed a limit that the jobs of its QOS or account share',
    'Reservation.*': 'its reservation is not available',
    'BeginTime': 'its time to begin has not come',
    'Dependency': 'it waits for another job',
    '.*': 'see JOB REASON CODES in the manual of squeue',
}
# These are the limits on a sum over jobs, which one job can also break alone.
_SHARED_LIMIT = re.compile(
    r'(?P<owner>QOS|Assoc)?(?:Grp|Max)(?P<tres>Cpu|Mem|Node|GRES|License)(?:ory)?'
    r'(?P<per>PerUser|PerAccount)?(?:Limit)?'
)
# What a reason is about, as the subject of a violation. The first match counts.
_SUBJECTS = {
    'Time|Wall': 'time',
    'Mem': 'memory',
    'Cpu': 'cpus',
    'GRES': 'gres',
    'Node': 'nodes',
    '(?i)account': 'account',
    'QOS': 'qos',
}


def explain(text: str) -> Reason:
    meanings, meaning = next(
        (meanings, meaning)
        for meanings in (_HOLDS, _ORDINARY, _NEVER_CLEAR, _MAY_NEED_ADMIN, _OTHERS)
        for pattern, meaning in meanings.items()
        if re.fullmatch(pattern, text, re.DOTALL)
    )
    limit = ''
    if shared := _SHARED_LIMIT.fullmatch(text):
        kind = f'MaxTRES{shared["per"]}' if shared['per'] else 'GrpTRES'
        limit = limit_name(shared['owner'] != 'Assoc', kind, shared['tres'].lower())
    return Reason(
        text,
        meaning,
        is_ordinary=meanings is _ORDINARY,
        never_clears=meanings is _NEVER_CLEAR,
        limit=limit,
        is_hold=meanings is _HOLDS,
        may_need_admin=meanings is _MAY_NEED_ADMIN,
    )


def limit_name(is_of_qos: bool, kind: str, tres: str) -> str:
    """Name a shared limit, such as 'QOS GrpTRES cpu', for a reason and a cluster alike."""
    return f'{"QOS" if is_of_qos else "account"} {kind} {tres}'


def subject_of(reason: Reason) -> str:
    own_words = re.split('[(,:]', reason.text)[0]
    found = (name for pattern, name in _SUBJECTS.items() if re.search(pattern, own_words))
    return next(found, '')
