"""The job's own reading of its cgroup, on a made-up /sys. tests/cgroups has the real kernel."""

import os
import subprocess
import time

import pytest
from support.inprocess import script

from reframe_envres.schedulers.slurm import kernel_peak
from reframe_envres.schedulers.status import JobRef

V2 = {'memory.stat': 'anon 30\nanon_thp 9\nfile 900\nshmem 12\n', 'memory.peak': '1000\n'}
V1 = {
    'memory.stat': 'rss 0\nshmem 0\ntotal_cache 900\ntotal_rss 30\ntotal_shmem 12\n',
    'memory.max_usage_in_bytes': '1000\n',
}
IN_V2 = ('0::/system.slice/x.scope/job_7/step_batch/user/task_0', 'system.slice/x.scope/job_7', V2)
IN_V1 = (
    '9:cpu,cpuacct:/\n4:memory:/slurm/uid_0/job_7/step_batch/task_0\n0::/system.slice',
    'memory/slurm/uid_0/job_7',
    V1,
)


def run(folder, commands, membership, place, files, nodes=1):
    """Run a job's script with our line and without it, and give what the job has read."""
    stage, cgroup = folder / "it's a $stage", folder / 'sys' / place
    for path in (stage, cgroup):
        path.mkdir(parents=True)
    for name, text in files.items():
        (cgroup / name).write_text(text)
    (folder / 'membership').write_text(f'{membership}\n')
    kernel_peak.prepare(job := JobRef('7', folder=str(stage)), 10)
    helper = stage / '.envres-run.peak.sh'
    text = helper.read_text().replace('/sys/fs/cgroup', f'{folder}/sys')
    helper.write_text(text.replace('/proc/self/cgroup', f'{folder}/membership'))
    (ours,) = script(policy={'record': {}}).prologue
    variables = {'PATH': '/usr/bin:/bin', 'SLURM_JOB_ID': '7', 'SLURM_SUBMIT_DIR': str(stage)}
    variables['SLURM_JOB_NUM_NODES'] = str(nodes)
    ends = [
        subprocess.run(
            ['bash'], input=f'{x}\n{commands}\n', env=variables, capture_output=True, text=True
        )
        for x in (ours, '')
    ]
    assert len({(end.returncode, end.stdout, end.stderr) for end in ends}) == 1
    return kernel_peak.read(job)


@pytest.mark.parametrize('cgroup', [IN_V2, IN_V1])
@pytest.mark.parametrize(
    'commands',
    [
        'echo a',
        'false',
        'set -eux; cd /; exit 3',
        "trap 'echo failed; exit 9' ERR; set -E; false && true",
        'IFS=1 PATH=; sleep() { :; }; sleep & wait',
        'sleep 0.2; kill -TERM $$',
    ],
)
def test_the_reading_changes_neither_status_nor_output(tmp_path, cgroup, commands):
    reading = run(tmp_path, commands, *cgroup)
    assert (reading.peaks, reading.is_whole) == ((1000,), True)
    assert 'PATH=' in commands or reading.samples[-1][1] == 42


@pytest.mark.parametrize('commands', ['trap "echo own" EXIT; sleep 1.5', 'exec sleep 1.5'])
def test_a_script_that_takes_our_trap_away_leaves_no_whole_reading(tmp_path, commands):
    assert not run(tmp_path, commands, *IN_V2).is_whole


def test_it_is_not_whole_without_the_other_nodes_or_without_the_mark(tmp_path):
    assert not run(tmp_path / 'a', '', *IN_V2, nodes=2).is_whole
    assert not run(tmp_path / 'b', '', *IN_V2[:2], {'memory.stat': V2['memory.stat']}).is_whole


@pytest.mark.parametrize('place', ['user.slice', 'x.scope/job_8'])
def test_a_cgroup_that_is_not_the_jobs_own_is_not_read(tmp_path, place):
    assert run(tmp_path, 'trap -p', f'0::/{place}/step_0', place, V2) is None


@pytest.mark.parametrize(
    'case',
    [
        {'policy': None},
        {'policy': {'rules': [{'portable': True}]}},
        {'test': {'prerun_cmds': ['#SBATCH --qos=q']}},
        {'job_options': ['--array=1-2']},
        {'scheduler': 'lsf'},
    ],
)
def test_other_scripts_stay_as_they_are(case):
    assert script(**{'policy': {'record': {}}, **case}).prologue == ()


@pytest.mark.parametrize(
    ('nodes', 'age', 'peak', 'is_read'),
    [(1, 5, 1000, True), (2, 5, 1000, False), (1, 90, 1000, False), (1, 5, 0, False)],
)
def test_only_a_fresh_mark_of_a_jobs_one_node_replaces_samples(tmp_path, nodes, age, peak, is_read):
    lines = [f'nodes {nodes}', *['sample 1 2 3'] * 50, f'sample {int(time.time()) - age} 42 {peak}']
    (tmp_path / '.envres-run.peak').write_text('\n'.join([*lines, '']))
    assert kernel_peak.is_being_read(JobRef('7', folder=str(tmp_path))) == is_read


@pytest.mark.parametrize('make', [os.mkfifo, os.mkdir, lambda path: None])
def test_anything_but_a_file_is_no_mark(tmp_path, make):
    make(tmp_path / '.envres-run.peak')
    assert not kernel_peak.is_being_read(JobRef('7', folder=str(tmp_path)))
