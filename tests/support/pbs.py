"""Start a real, private OpenPBS. `pbs-sandbox` describes its vnodes and queues."""

import json
import os
import shlex
import shutil
import subprocess
import time
from pathlib import Path

SANDBOX = Path(__file__).with_name('pbs-sandbox')


class Pbs:
    """ReFrame runs outside the sandbox. Its calls of PBS's clients, and its jobs, run inside."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self._state = self.folder / 'state'
        self.home = self._state / 'user'
        self.environment = {
            'PATH': f'{folder}/bin:{os.environ["PATH"]}',
            'JOB_PYTHON': '/usr/bin/python3',  # PBS's user may be unable to read ours.
        }

    @staticmethod
    def missing_needs():
        needs = {
            'root': os.geteuid() == 0,
            'iproute2': shutil.which('ip', path='/usr/sbin:/usr/bin:/sbin:/bin'),
            'postgresql': any(Path('/usr/lib/postgresql').glob('*/bin/postgres')),
        }
        return [name for name, is_there in needs.items() if not is_there]

    def start(self, prefix, mom):
        """`mom` is a line of the mom's configuration."""
        self.folder.chmod(0o755)
        (self.folder / 'bin').mkdir()
        inside = shlex.join(['bash', str(SANDBOX), 'run', str(self._state)])
        for name in ('qsub', 'qstat', 'qdel', 'qalter', 'qrls', 'qselect', 'qmgr', 'pbsnodes'):
            client = self.folder / 'bin' / name
            # The job is another user's, and a stage folder has its sources' permissions.
            share = 'chmod a+w .' if name == 'qsub' else ''
            client.write_text(f'#!/bin/sh\n{share}\nexec {inside} {name} "$@"\n')
            client.chmod(0o755)
        command = ['bash', SANDBOX, 'start', self._state, prefix]
        variables = {**os.environ, 'SANDBOX_MOM': mom}
        done = subprocess.run(command, env=variables, cwd='/', stderr=subprocess.PIPE, text=True)
        assert done.returncode == 0, done.stderr

    def stop(self):
        subprocess.run(['bash', SANDBOX, 'stop', self._state], check=True)

    def attempt(self, *command, header=None, who='run'):
        return subprocess.run(
            ['bash', SANDBOX, who, self._state, *command],
            cwd=self.home,
            input=header and '\n'.join(['#!/bin/bash', *header, 'true\n']),
            capture_output=True,
            text=True,
            timeout=90,
        )

    def call(self, *command, **more):
        done = self.attempt(*command, **more)
        assert done.returncode == 0, (command, done.stderr, more)
        return done.stdout

    def manage(self, commands):
        for command in commands.strip().splitlines():
            self.call('qmgr', '-c', command, who='admin')

    def try_to_hold(self, header, arguments=()):
        """Submit a header without running it. Gives the job as PBS read it, and any refusal."""
        done = self.attempt('qsub', '-h', *arguments, header=header)
        if done.returncode:
            return None, ' '.join(done.stderr.split())[:200]
        job = self.job(done.stdout.strip())
        self.call('qdel', done.stdout.strip())
        return job, ''

    def hold(self, header, arguments=()):
        job, complaint = self.try_to_hold(header, arguments)
        assert job, (complaint, header, arguments)
        return job

    def job(self, job_id):
        text = self.call('qstat', '-xf', '-F', 'json', job_id)
        return json.loads(text, strict=False)['Jobs'][job_id]

    def allocation(self, job_id):
        """Give each chunk's vnode, with what the job held of it. Memory is in MiB."""
        chunks = []
        for chunk in self.job(job_id)['exec_vnode'].split('+'):
            vnode, *items = chunk.strip('()').split(':')
            held = {
                key: int(value[:-2]) >> 10 if value.endswith('kb') else int(value)
                for key, value in (item.split('=') for item in items)
            }
            chunks.append((vnode, held))
        return chunks

    def drain(self):
        if ids := self.call('qselect').split():
            self.attempt('qdel', *ids)
        deadline = time.monotonic() + 30
        while self.call('qselect') and time.monotonic() < deadline:
            time.sleep(0.2)
