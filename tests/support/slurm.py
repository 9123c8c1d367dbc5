"""Start a real, private Slurm. `slurm-sandbox` describes its four nodes."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

SANDBOX = Path(__file__).with_name('slurm-sandbox')
FEATURES = {
    'n1': {'intel', 'ib', 'rack1'},
    'n2': {'intel', 'eth', 'rack1'},
    'n3': {'amd', 'ib', 'rack2'},
    'n4': {'amd', 'eth', 'rack2'},
}


class Allocation(NamedTuple):
    nodes: str
    cpus: int
    memory: int  # This is in MiB.
    gres: dict


class Slurm:
    def __init__(self, folder):
        self.folder = folder
        self.environment = {'SLURM_CONF': f'{folder}/slurm.conf'}

    @staticmethod
    def missing_programs():
        path = f'{os.environ["PATH"]}:/usr/sbin'
        needed = ('slurmctld', 'slurmd', 'slurmdbd', 'sbatch', 'munged', 'mariadbd')
        return [name for name in needed if not shutil.which(name, path=path)]

    def start(self, prefix, accounting, settings='', intel='', amd='', lua=''):
        """`prefix` has another Slurm than the installed one. `settings` are slurm.conf lines."""
        if lua:
            Path(self.folder, 'job_submit.lua').write_text(lua)
        if prefix:
            self.environment['PATH'] = f'{prefix}/bin:{prefix}/sbin:{os.environ["PATH"]}'
        choices = {'SANDBOX_CONF': settings, 'SANDBOX_ACCOUNTING': 'yes' if accounting else ''}
        self.call(
            'bash', SANDBOX, 'start', self.folder, **choices, SANDBOX_INTEL=intel, SANDBOX_AMD=amd
        )
        self.version = tuple(map(int, re.findall(r'\d+', self.call('sbatch', '--version'))[:2]))

    def add_cluster(self):
        """Start the cluster 'other' beside this one, unless it runs already."""
        if not Path(self.folder, 'other').exists():
            self.call('bash', SANDBOX, 'add-cluster', self.folder)

    def stop(self):
        self.call('bash', SANDBOX, 'stop', self.folder)

    def attempt(self, *command, header=None, **variables):
        return subprocess.run(
            command,
            env={**os.environ, **self.environment, **variables},
            cwd=self.folder,
            input=header and '\n'.join(['#!/bin/bash', *header, 'true\n']),
            capture_output=True,
            text=True,
            timeout=90,
        )

    def call(self, *command, header=None, **variables):
        done = self.attempt(*command, header=header, **variables)
        assert done.returncode == 0, (command, done.stderr, header)
        return done.stdout

    def could_run(self, header, node):
        return self.attempt('sbatch', '--test-only', '-w', node, header=header).returncode == 0

    def try_to_hold(self, header, arguments=()):
        """Submit a header without running it. Gives the job as Slurm read it, and any refusal."""
        done = self.attempt('sbatch', '--parsable', '--hold', *arguments, header=header)
        if done.returncode:
            return None, ' '.join(done.stderr.split())
        job = self.job(done.stdout.strip())
        self.call('scancel', done.stdout.strip())
        return job, ''

    def hold(self, header, arguments=()):
        job, complaint = self.try_to_hold(header, arguments)
        assert job, (complaint, header, arguments)
        return job

    def job(self, job_id):
        text = self.call('scontrol', 'show', 'job', job_id, SLURM_TIME_FORMAT='%s')
        fields = dict(re.findall(r'(?<!\S)([\w/:]+)=(\S*)', text))
        comment = self.call('squeue', '-h', '-t', 'all', '-o', '%k|', '-j', job_id)
        return {**fields, 'Comment': comment.removesuffix('|\n')}

    def allocation(self, job_id):
        """Give what a job on one node holds, or has held."""
        job = self.job(job_id)
        held = dict(item.split('=') for item in job.get('AllocTRES', job.get('TRES')).split(','))
        memory = float(held['mem'][:-1]) * 1024 ** 'MG'.index(held['mem'][-1])
        disks = re.search(r'nvme:(\d+)', job.get('TresPerNode', ''))  # Slurm accounts for none.
        gres = {'gpu': int(held.get('gres/gpu', 0)), 'nvme': disks and int(disks[1])}
        return Allocation(
            job['NodeList'], int(held['cpu']), memory, {k: n for k, n in gres.items() if n}
        )

    def drain(self):
        if ids := self.call('squeue', '-h', '-o', '%A').split():
            self.call('scancel', *ids)
        deadline = time.monotonic() + 30
        while self.call('squeue', '-h') and time.monotonic() < deadline:
            time.sleep(0.1)
