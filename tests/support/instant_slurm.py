"""A fake of Slurm's commands, for whole runs of ReFrame. It is called by the name of a command.

sbatch runs the job's script before it returns. In there, `sleep` and `hog` only count the seconds
and the MiB, and have the job killed at its limits in Slurm's words. So an hour takes a moment.
"""

import marshal
import os
import sys
import time

STATE = os.environ.get('INSTANT_SLURM', '')
CONFIG = 'JobAcctGatherType = jobacct_gather/linux\nJobAcctGatherParams = OverMemoryKill\n'
_JOB = r"""
die() { echo "slurmstepd: error: $2" >&2; echo "$1 $took" >"$ending"; trap - EXIT; exit 1; }
cancelled="*** JOB $SLURM_JOB_ID ON n1 CANCELLED AT 2020-01-01T00:00:00"
sleep() {
    ((took += $1, took <= seconds)) && return
    took=$seconds
    die TIMEOUT "$cancelled DUE TO TIME LIMIT ***"
}
hog() {
    (($1 <= mib)) && sleep "$2" && return
    die FAILED "StepId=$SLURM_JOB_ID.batch exceeded memory limit ($(($1 << 20)) > $((mib << 20)))"
}
scancel() { die CANCELLED "$cancelled ***"; }
took=1
trap 'echo "$( (($?)) && echo FAILED || echo COMPLETED) $took" >"$ending"' EXIT
. "./$1"
"""


def install(site):
    site.variables['INSTANT_SLURM'] = str(site.folder / 'slurm')
    (site.folder / 'slurm').mkdir()
    for name in ('sbatch', 'sacct', 'squeue', 'scancel', 'scontrol', 'sinfo', 'sstat', 'sacctmgr'):
        site.program(name, f'exec {sys.executable} -ISB {__file__} {name} "$@"')


def save(job):
    with open(f'{STATE}/.{job["jobid"]}', 'wb') as file:
        marshal.dump(job, file)
    os.rename(file.name, f'{STATE}/{job["jobid"]}')


def load(ids):
    for job_id in ids:
        with open(f'{STATE}/{job_id}', 'rb') as file:
            yield marshal.load(file)


def sbatch(script):
    with open(script) as file:
        lines = [line.split()[1].partition('=') for line in file if line.startswith('#SBATCH')]
    asked, job_id = {name: value for name, _, value in lines}, str(len(os.listdir(STATE)) + 1)
    now = int(time.time())
    job = {'jobid': job_id, 'jobidraw': job_id, 'submit': now, 'exitcode': '0:0'}
    job |= {'state': 'PENDING', 'end': 'Unknown', 'nodelist': 'None assigned'}
    if '--begin' not in asked:
        hours, minutes, seconds = map(int, asked['--time'].split(':'))
        size, ending = asked['--mem'], os.path.abspath('.ending')
        mib = int(size[:-1]) << (10 if size.endswith('G') else 0)
        limits = f'seconds={3600 * hours + 60 * minutes + seconds} mib={mib} ending={ending}'
        files = f'>{asked["--output"]} 2>{asked["--error"]}'
        os.system(f'SLURM_JOB_ID={job_id} {limits} bash -c "$JOB" job {script} {files}')
        with open(ending) as file:
            state, took = file.read().split()
        job |= {'state': state, 'exitcode': f'{int(state != "COMPLETED")}:0', 'nodelist': 'n1'}
        job |= {'start': now - int(took), 'end': now, 'totalcpu': '00:00'}
        job['elapsed'] = time.strftime('%H:%M:%S', time.gmtime(int(took)))
    save(job)
    print('Submitted batch job', job_id)


def main(command, *words):
    given = dict(zip(words, words[1:], strict=False))  # noqa: RUF007
    jobs = list(load(filter(None, given.get('-j', '').split(','))))
    if command == 'sbatch':
        os.environ['JOB'] = _JOB
        sbatch(words[-1])
    elif command == 'scancel':
        for job in load(words):
            save(job | {'state': 'CANCELLED', 'end': int(time.time())})
    elif command == 'sacct':
        for job in jobs:
            print(*(job.get(name, '') for name in given['-o'].lower().split(',')), sep='|')
    elif command == 'scontrol' and 'config' in words:
        print(CONFIG)
    elif command == 'sacctmgr':
        sys.exit('sacctmgr: error: there are no associations here')


if __name__ == '__main__':
    main(*sys.argv[1:])
