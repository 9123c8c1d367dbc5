"""usage: hold_memory.py MIB SECONDS. Fill that much memory, keep it, and say what was granted."""

import os
import re
import subprocess
import sys
import time


def granted_mib():
    if 'SLURM_JOB_ID' in os.environ:
        return os.environ.get('SLURM_MEM_PER_NODE', 0)
    if 'PBS_JOBID' in os.environ:
        job = subprocess.check_output(['qstat', '-f', os.environ['PBS_JOBID']]).decode()
        found = re.search(r'Resource_List\.mem = (\d+)([kmgt]?)b', job)
        return int(found[1]) * 1024 ** 'bkmgt'.index(found[2] or 'b') >> 20 if found else 0
    return 'unreserved'


if __name__ == '__main__':
    print('granted:', granted_mib(), flush=True)
    block = b'x' * (int(sys.argv[1]) << 20)
    time.sleep(float(sys.argv[2]))
    print('held:', len(block) >> 20)
