"""A real, private Slurm. `slurm-sandbox` describes its four nodes."""

import os
import re
import shutil
import subprocess
import time
from pathlib import Path

SANDBOX = Path(__file__).with_name('slurm-sandbox')
FEATURES = {
    'n1': {'intel', 'ib', 'rack1'},
    'n2': {'intel', 'eth', 'rack1'},
    'n3': {'amd', 'ib', 'rack2'},
    'n4': {'amd', 'eth', 'rack2'},
}


class Slurm:
    def __init__(self, folder):
        self.folder = folder
        self.environment = {'SLURM_CONF': f'{folder}/slurm.conf'}

    @staticmethod
    def missing_programs():
        path = f'{os.environ["PATH"]}:/usr/sbin'
        needed = ('slurmctld', 'slurmd', 'sbatch', 'munged')
        return [name for name in needed if not shutil.which(name, path=path)]

    def start(self, settings=''):
        """`settings` are slurm.conf lines, which replace the sandbox's own."""
        self.call('bash', SANDBOX, 'start', self.folder, SANDBOX_CONF=settings)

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

    def hold(self, header, arguments=()):
        """Submit a header without running it, and return the job as Slurm read it."""
        job_id = self.call('sbatch', '--parsable', '--hold', *arguments, header=header).strip()
        job = self.job(job_id)
        self.call('scancel', job_id)
        return job

    def job(self, job_id):
        text = self.call('scontrol', 'show', 'job', job_id, SLURM_TIME_FORMAT='%s')
        fields = dict(re.findall(r'(?<!\S)([\w/:]+)=(\S*)', text))
        comment = re.search(r'^ *Comment=(.*) $', text, re.MULTILINE)
        return {**fields, 'Comment': comment and comment[1]}

    def drain(self):
        if ids := self.call('squeue', '-h', '-o', '%A').split():
            self.call('scancel', *ids)
        deadline = time.monotonic() + 30
        while self.call('squeue', '-h') and time.monotonic() < deadline:
            time.sleep(0.1)
