"""Replay what a real OpenPBS has answered, or with RECORD_PBS=1 record that anew.

A recording is a series of moments. Whatever changes PBS, such as qsub or qdel, ends one and has to
come in the recorded order. Within a moment, queries may come in any order and any number of times.
Each gets the last answer that was recorded for it, so a wait is over at once.
"""

import json
import os
import re
import shlex
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from reframe_envres.schedulers.commands import Commands, Refusal

from .inprocess import BOILERPLATE

RECORDINGS = Path(__file__).with_name('pbs-output') / 'recordings'
IS_RECORDING = bool(os.environ.get('RECORD_PBS'))

_RUN = Commands.run
_CHANGES = ('qalter', 'qdel', 'qrls')
_NOISE = re.compile(
    r'^    (?:Variable_List|Submit_arguments|jobdir) = .*\n(?:\t.*\n)*', re.MULTILINE
)
_SAME_FOR_ALL = re.compile('^[cemq]time$|_Path|Submit|Job_Owner|job_state|substate|server')


@contextmanager
def recording(request, cluster='pbs'):
    """Give the PBS of one test. `cluster` names the fixture on which the test is recorded."""
    path = RECORDINGS / f'{request.node.originalname.removeprefix("test_")}.jsonl'
    if IS_RECORDING:
        real = request.getfixturevalue(cluster)
        pbs = Recorder(real, request.getfixturevalue('sites_on')(real).folder)
    else:
        pbs = Player(path, request.getfixturevalue('tmp_path'))
    with mock.patch.object(Commands, 'run', lambda *args, **more: pbs.run(*args, **more)):
        try:
            yield pbs
        finally:
            if IS_RECORDING:
                pbs.save(path)
                real.drain()


class RecordedPbs:
    """This has some of the methods of a real `Pbs`, and answers the plugin's own commands."""

    def __init__(self, real, folder):
        self.real, self.folder = real, folder
        self.environment = real.environment if real else {}
        self.commands = Commands(os.environ | self.environment)

    def run(self, commands, *command, **more):
        def produce():
            try:
                return _NOISE.sub('', _RUN(commands, *command, **more))
            except Refusal as refusal:
                return {'refused': str(refusal)}

        # What the plugin tolerates decides whether a command has failed.
        key = shlex.join(command) + ''.join(f' !{n}' for n in more.get('tolerate', ()))
        answer = (self.change if command[0] in _CHANGES else self.ask)(key, produce)
        if isinstance(answer, dict):
            raise Refusal(answer['refused'])
        return answer

    def call(self, *command, **more):
        return self.change(shlex.join(command), lambda: self.real.call(*command, **more))

    def manage(self, commands):
        self.change(f'qmgr: {commands.strip()}', lambda: self.real.manage(commands))

    def submit(self, *options, runs='sleep 600'):
        """Give the id of a new job. Its files go to `folder`."""

        def produce():
            files = ('-o', f'{self.folder}/job.out', '-e', f'{self.folder}/job.err')
            return self.real.call('qsub', *files, *options, header=[runs, 'exit']).strip()

        return self.change(f'qsub {shlex.join(options)}: {runs}', produce)

    def try_to_hold(self, header, arguments=()):
        def produce():
            job, complaint = self.real.try_to_hold(header, arguments)
            return job and _essence(job), complaint

        return self.ask(f'qsub -h {words_of(header, arguments)}', produce)

    def allocation_of(self, header):
        """Run a header. Give the job's queue and time, and each chunk's vnode and amounts."""

        def produce():
            job_id = self.real.call('qsub', '-o', '/dev/null', '-e', '/dev/null', header=header)
            job_id = job_id.strip()
            self.wait_for(lambda: self.real.job(job_id)['job_state'] == 'F')
            job = self.real.job(job_id)
            return job['queue'], job['Resource_List'].get('walltime'), self.real.allocation(job_id)

        return self.ask(f'qsub {words_of(header)}', produce)

    def wait_for(self, answer):
        for _ in range(240):
            if found := answer():
                return found
            self.sleep(0.25)
        raise AssertionError('that has not happened within a minute')

    def _portable(self, value):
        """qstat may fold a line in the middle of a path."""
        text = json.dumps(value)
        for path, name in ((self.folder, '/WORKDIR'), (self.real and self.real.folder, '/SANDBOX')):
            text = (
                re.sub(r'(?:\\n\\t)?'.join(map(re.escape, str(path))), name, text) if path else text
            )
        return json.loads(text)

    def _local(self, value):
        return json.loads(json.dumps(value).replace('/WORKDIR', str(self.folder)))


class Recorder(RecordedPbs):
    sleep = staticmethod(time.sleep)

    def __init__(self, real, folder):
        super().__init__(real, folder)
        self._lines, self._moment = {}, 0

    def _note(self, kind, key, produce):
        key, answer = self._portable([key, produce()])
        self._lines[self._moment, key] = {kind: key, 'answer': answer}
        self._moment += kind == 'change'
        return self._local(answer)

    def ask(self, key, produce):
        return self._note('ask', key, produce)

    def change(self, key, produce):
        return self._note('change', key, produce)

    def save(self, path):
        lines = (json.dumps(line, separators=(',', ':')) for line in self._lines.values())
        path.write_text(''.join(f'{line}\n' for line in lines))


class Player(RecordedPbs):
    def __init__(self, path, folder):
        super().__init__(None, folder)
        self._name, self._moments = path.name, [{}]
        for line in map(json.loads, path.read_text().splitlines()):
            kind = 'change' if 'change' in line else 'ask'
            self._moments[-1][kind, line[kind]] = line['answer']
            self._moments += [{}] * (kind == 'change')

    def sleep(self, seconds):
        pass

    def _play(self, kind, key, produce):
        moment, key = self._moments[0], self._portable(key)
        assert (kind, key) in moment, (
            f'{self._name} has no answer to {key!r} at this moment. If the plugin is right to ask '
            'that, record it again: see tests/support/pbs-output/README.md.'
        )
        if kind == 'change':
            self._moments.pop(0)
        return self._local(moment[kind, key])

    def ask(self, key, produce):
        return self._play('ask', key, produce)

    def change(self, key, produce):
        return self._play('change', key, produce)


def words_of(header, arguments=()):
    lines = (line.removeprefix('#PBS ') for line in header if not BOILERPLATE.match(line))
    return ' | '.join(lines) + ''.join(f' <{word}>' for word in arguments)


def _essence(job):
    variables = {k: v for k, v in job['Variable_List'].items() if not k.startswith('PBS_O_')}
    kept = {key: value for key, value in job.items() if not _SAME_FOR_ALL.search(key)}
    return kept | {'Variable_List': variables}
