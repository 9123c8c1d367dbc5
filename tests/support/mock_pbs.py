"""A mock of qsub, qstat and qdel, which runs each job at once on this machine. It is not PBS.

Its output has the form of the recordings in pbs-output/.
"""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil


def is_alive(job_id):
    pid = int(job_id.partition('.')[0])
    return psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE


def qsub(*arguments):
    *_, stdout, _, stderr, script = arguments
    # PBS delivers the output files when the job ends.
    deliver = f'mv out.tmp {stdout}; mv err.tmp {stderr}'
    command = f"trap '{deliver}' EXIT; bash {script} >out.tmp 2>err.tmp"
    quiet = {'stdout': subprocess.DEVNULL, 'stderr': subprocess.DEVNULL}
    print(f'{subprocess.Popen(["bash", "-c", command], start_new_session=True, **quiet).pid}.mock')


def qstat(*arguments):
    for job_id in filter(is_alive, (word for word in arguments if word[0] != '-')):
        children = psutil.Process(int(job_id.partition('.')[0])).children(recursive=True)
        used = sum(child.memory_info().rss for child in children) // 1024
        print(f'Job Id: {job_id}\n    resources_used.mem = {used}kb\n    job_state = R')
        print('    exec_host = cpu0/0\n    Resource_List.nodect = 1\n')


def qdel(job_id):
    os.killpg(int(job_id.partition('.')[0]), signal.SIGTERM)


if __name__ == '__main__':
    with Path(os.environ['MOCK_PBS'], 'pbs-calls').open('a') as log:
        print(*sys.argv[1:], file=log)
    for _ in range(5):  # a process may end while we look at it
        try:
            {'qsub': qsub, 'qstat': qstat, 'qdel': qdel}[sys.argv[1]](*sys.argv[2:])
            break
        except psutil.Error:
            continue
