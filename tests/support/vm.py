"""Start an emulated machine whose Slurm enforces memory with cgroups. `cluster-vm` describes it."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from .runs import BIN, Site

SCRIPT = Path(__file__).with_name('cluster-vm')
_CACHE = Path(os.environ.get('VM_CACHE', '/var/cache/cluster-vm'))


class Vm:
    def __init__(self, folder):
        self.folder = Path(folder)

    @staticmethod
    def is_installed():
        return shutil.which('qemu-system-x86_64') and (_CACHE / 'root' / 'boot').is_dir()

    def start(self, prefix):
        """`prefix` has another Slurm than the installed one."""
        hog = ('-o', self.folder / 'hog', SCRIPT.with_name('hog.c'))
        subprocess.run(['gcc', '-O2', '-static', *hog], check=True)
        variables = {**os.environ, 'VM_SLURM': str(prefix or '/usr')}
        done = subprocess.run(
            ['bash', SCRIPT, 'start', self.folder], env=variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr

    def stop(self):
        subprocess.run(['bash', SCRIPT, 'stop', self.folder], check=True)

    def command(self, *words):
        """Give the command that runs these words in the machine."""
        return 'bash', str(SCRIPT), 'run', str(self.folder), *map(str, words)

    def call(self, script):
        command = self.command('bash', '-c', script)
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout
        return done.stdout

    def constrain_memory(self, answer):
        edit = rf's/(Constrain(RAM|Swap)Space)=.*/\1={answer}/'
        self.call(f"sed -i -E '{edit}' /etc/slurm/cgroup.conf && bash {SCRIPT} restart-slurm")


class VmSite(Site):
    """ReFrame runs in the machine, and our own commands run here, where Python is quick."""

    def __init__(self, vm, **partition):
        super().__init__(Path(tempfile.mkdtemp(dir=vm.folder)), **partition)
        self._vm = vm

    def start_reframe(self, *arguments, **variables):
        given = {'HOG': self._vm.folder / 'hog', 'HOME': self.folder, **variables}
        settings = (f'{name}={value}' for name, value in given.items())
        words = (BIN / 'reframe', '-C', 'site.py', '-c', 'checks.py', '--nocolor', *arguments)
        return self.start(*self._vm.command('env', *settings, *words))

    def reframe(self, *arguments, **variables):
        own = ('--keep-stage-files', '--report-file=report.json')
        return self.finish(self.start_reframe(*own, *arguments, **variables), timeout=1200)
