"""Bound jobs on this machine, with MPICH's own mpirun and with stand-ins."""

import os
import shutil
import subprocess

import pytest
from support.runs import ROOT
from support.suites import plain, suite

CPUS = len(os.sched_getaffinity(0))
THIS_MACHINE = {'scheduler': 'local', 'processor': {'num_cpus': CPUS, 'num_cpus_per_core': 1}}


@pytest.mark.skipif(not shutil.which('mpirun.mpich'), reason="needs Debian's mpich")
def test_hooks_launchers_and_modules(site):
    site.program('mpirun', 'exec mpirun.mpich "$@"')
    site.program('enter', 'exec "$@"')
    site.configure(launcher='mpirun', **THIS_MACHINE)
    site.checks(suite('launching'))
    run = site.reframe('-r').passed()
    assert {
        name: run.file(name, 'rfm_job.out').replace('[0]', '').split() for name in run.cases
    } == {
        'InHook': ['1', 'spread', '1', 'spread', 'done', 'unset'],
        'Derived': ['1', 'spread', 'done', 'unset'],
        'FromAModule': ['7', 'close', 'done', '7'],
        'InAContainer': ['done', 'unset'],
        'Here': ['1', 'spread', 'done', 'unset'],
    }
    assert run.output.count('WARNING') == run.output.count('starts through enter') == 1
    *_, in_hook, resized, main, _ = run.file('InHook').splitlines()
    assert (in_hook, resized) == (f'timeout 60 {main}', ': mpirun -np 3')

    folder = run.cases['InHook']['stagedir']
    again = subprocess.check_output(['./rfm_job.sh'], cwd=folder, env=site.variables, text=True)
    assert again == run.file('InHook', 'rfm_job.out')


def test_another_mpirun_is_left_as_it_is_and_its_status_is_the_jobs(site):
    site.program('mpirun', 'echo "mpiexec version 1.2: $* $OMP_PLACES done"; exit 3')
    site.configure(launcher='mpirun', **THIS_MACHINE)
    asked = {'layout': {'task_per': 'node'}, 'binding': {'threads': 'cores'}}
    site.checks(plain(T={'extra_resources': asked, 'executable': "./a 'b c'"}))
    run = site.reframe('-r').passed()
    assert run.file('T', 'rfm_job.out') == 'mpiexec version 1.2: -np 1 ./a b c  done\n'
    assert run.cases['T']['job_exitcode'] == 3


def test_a_local_test_of_a_cluster_gets_its_threads(site):
    site.configure(scheduler='slurm', launcher='srun')
    asked = {'layout': {'task_per': 'node'}, 'binding': {'threads': 1}}
    show = 'sh -c \'echo "done $OMP_NUM_THREADS $*"\' sh mpirun'
    site.checks(plain(T={'extra_resources': asked, 'local': True, 'executable': show}))
    assert site.reframe('-r').passed().file('T', 'rfm_job.out') == 'done 1 mpirun\n'


def test_the_example_has_the_same_check_as_the_repository(site):
    site.call('reframe-envres', 'example', 'new')
    copied = site.folder / 'new' / 'cluster_checks' / 'binding.py'
    assert copied.read_text() == (ROOT / 'checks' / 'binding.py').read_text()
