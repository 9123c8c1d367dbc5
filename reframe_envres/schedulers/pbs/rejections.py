"""Read why qsub has refused a job."""

import re

from ...model.job import Rejection

# These are troubles of the server. They say nothing about the job.
_NO_VERDICT = re.compile(
    r'cannot connect|timed out|End of File|Communication failure|Protocol|System error|'
    r'Internal server error|Error \(\d+\) submitting',
    re.IGNORECASE,
)
_FULL = re.compile(r'Maximum number of jobs .*already in |would exceed .*limit')


def read(output: str, complaint: str) -> Rejection | None:
    # With `-W block=true`, qsub prints the id, and then fails if the job does.
    if output.strip() or 'qsub: ' not in complaint or _NO_VERDICT.search(complaint):
        return None
    said = ' '.join(complaint.partition('qsub: ')[2].split()).rstrip('.')
    is_full = bool(_FULL.search(said))
    return Rejection(f'qsub says: {said}.', is_full, is_by_size=is_full and 'on resource' in said)
