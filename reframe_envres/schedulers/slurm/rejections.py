"""Read why sbatch has refused a job."""

import re

from ...model.job import Rejection

_REFUSED = re.compile('Batch job submission failed|cli_filter plugin terminated')
# These are troubles of the controller. They say nothing about the job.
_NO_VERDICT = re.compile(
    'contact slurm controller|timed out|temporarily una|Zero Bytes|Communication|Connection|'
    'Unexpected m|authentication|standby mode|I/O error',
    re.IGNORECASE,
)
# Examples are QOSMaxSubmitJobPerUserLimit, MaxSubmitJobsPerAccount and AssocGrpSubmitJobsLimit.
_FULL = re.compile(r'\w*(?:Max|Grp)SubmitJob\w*')


def read(output: str, complaint: str) -> Rejection | None:
    if 'Submitted' in output or not _REFUSED.search(complaint) or _NO_VERDICT.search(complaint):
        return None
    if limit := _FULL.search(complaint):
        return Rejection(f'Slurm takes no more jobs ({limit[0]}).', is_full=True)
    said = re.sub(r'sbatch: (?:error: )?|Batch job submission failed: ', '', complaint)
    return Rejection(f'sbatch says: {"; ".join(said.strip().splitlines()).rstrip(".")}.')
