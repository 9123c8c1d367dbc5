"""Run the `reframe` command on a site and on checks, as a user does."""

import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import reframe

from . import forking
from .inprocess import site_of
from .suites import suite

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
EXAMPLE_CHECKS = ('-c', str(ROOT / 'checks'))
EXAMPLE = ('-C', str(ROOT / 'config' / 'site.py'), *EXAMPLE_CHECKS)
WITH_CHECKS = ('-C', 'site.py', '-c', 'checks.py')
_ALWAYS = ('--nocolor', '--keep-stage-files', '--report-file=report.json')
REFRAME_VERSION = tuple(int(part) for part in reframe.VERSION.split('.')[:2])


def by_name(cases):
    """A name that comes again, as in another environment, gets a prime."""
    named = {}
    for case in cases:
        name = case['name']
        while name in named:
            name += "'"
        named[name] = case
    return named


@dataclass
class Run:
    status: int
    output: str
    folder: Path
    complaints: str = ''

    @property
    def json(self):
        assert self.output, self.complaints
        return json.loads(self.output)

    @property
    def attempts(self):
        """The cases of ReFrame's report, for the first run and each retry."""
        runs = json.loads((self.folder / 'report.json').read_text())['runs']
        return [by_name(run['testcases']) for run in runs]

    @property
    def cases(self):
        return self.attempts[0]

    @property
    def results(self):
        return {name: case['result'] for name, case in self.cases.items()}

    def passed(self):
        assert self.status == 0, self.output
        assert set(self.results.values()) == {'pass'}, self.output
        return self

    def file(self, case, name='rfm_job.sh'):
        return Path(self.cases[case]['stagedir'], name).read_text()


class Site:
    def __init__(self, folder, variables=(), umask=-1, **partition):
        self.folder, self.umask, self.partition = folder, umask, partition
        self.variables = {**os.environ, 'HOME': str(folder), **dict(variables)}
        self.variables['PATH'] = f'{folder}/bin:{BIN}:{self.variables["PATH"]}'

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True, parents=True)
        path.write_text(textwrap.dedent(text))
        # Python takes a file of the same size, written in the same second, for unchanged.
        shutil.rmtree(path.parent / '__pycache__', ignore_errors=True)
        return path

    def program(self, name, body):
        """Write a shell script that comes first on the PATH."""
        self.write(f'bin/{name}', f'#!/bin/sh\n{body}\n').chmod(0o755)

    def configure(self, head=None, config=None, policy=None, **partition):
        # A processor in the configuration spares ReFrame its slow detection.
        partition = {'processor': {'num_cpus': 32}, **self.partition, **partition}
        config = {**(config or site_of(**partition)), 'logging': [{'level': 'info'}]}
        head = f'reframe_envres.enable({policy!r})' if head is None else textwrap.dedent(head)
        self.write('site.py', f'import reframe_envres\n{head}\nsite_configuration = {config!r}\n')

    def checks(self, *texts):
        self.write('checks.py', '\n'.join((suite('base'), *texts)))

    def start(self, *command, stderr=subprocess.STDOUT, **variables):
        return subprocess.Popen(
            command,
            cwd=self.folder,
            env={**self.variables, **variables},
            text=True,
            umask=self.umask,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            # A shell's background job ignores Ctrl-C, and would hand that on.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def finish(self, process, timeout=240):
        try:
            output, complaints = process.communicate(timeout=timeout)
        finally:
            process.kill()
        return self._checked(process.returncode, output, complaints or '')

    def call(self, *command, keeps_errors_apart=False, **variables):
        every = {**self.variables, **variables}
        is_ours = shutil.which(command[0], path=every['PATH']) == str(BIN / command[0])
        if is_ours and forking.can_fork(command, every):
            done = forking.run(command, self.folder, every, self.umask, keeps_errors_apart)
            return self._checked(*done)
        stderr = subprocess.PIPE if keeps_errors_apart else subprocess.STDOUT
        return self.finish(self.start(*command, stderr=stderr, **variables))

    def tool(self, *arguments, files=('-C', 'site.py'), **variables):
        """Run `reframe-envres`, and keep its standard error apart."""
        command = ('reframe-envres', arguments[0], *files, *arguments[1:])
        return self.call(*command, keeps_errors_apart=True, **variables)

    def start_reframe(self, *arguments, files=WITH_CHECKS, **variables):
        return self.start('reframe', *files, *_ALWAYS, *arguments, **variables)

    def reframe(self, *arguments, files=WITH_CHECKS, **variables):
        return self.call('reframe', *files, *_ALWAYS, *arguments, **variables)

    def _checked(self, status, output, complaints):
        assert 'Traceback' not in (complaints or output), complaints or output
        return Run(status, output, self.folder, complaints)
