"""Say how many GPUs this job has."""

import os
import re
import subprocess


def count():
    # Slurm and the cgroups hook of PBS list a job's devices in these variables.
    listed = os.environ.get('CUDA_VISIBLE_DEVICES') or os.environ.get('ROCR_VISIBLE_DEVICES')
    if listed or 'PBS_JOBID' not in os.environ:
        return len(listed.split(',')) if listed else 0
    # A PBS without that hook only tells what it has set aside.
    job = subprocess.check_output(['qstat', '-fw', os.environ['PBS_JOBID']]).decode()
    vnodes = re.search(r'exec_vnode = (\S+)', job)[1]
    return sum(map(int, re.findall(r'ngpus=(\d+)', vnodes)))


if __name__ == '__main__':
    print('gpus:', count())
