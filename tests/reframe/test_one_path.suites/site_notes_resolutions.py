import json
import os

from reframe_envres.model import as_json
from reframe_envres.plugin import clusters


def noted(job, *more, resolve=clusters.resolve):
    found = resolve(job, *more)
    entry = [
        job.scope.partition,
        job.scope.environ,
        as_json.quota(found.charge),
        [as_json.finding(d) for d in found.findings],
    ]
    with open(os.environ.get('NOTES', os.devnull), 'a') as notes:
        print(json.dumps(entry), file=notes)
    return found


clusters.resolve = noted
