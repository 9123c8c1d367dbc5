"""Runs on this machine that share a folder, and `reframe-envres quota`."""

import os
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
import time
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from support import quotas
from support.quotas import (
    BOTH_POLICIES,
    SHARED,
    peak,
    prepare,
    shown,
    start_run,
    started,
    wait_until,
)
from support.runs import ROOT
from support.suites import noting, suite
from support.waiting import read_until

from reframe_envres.commands.quota import quota as quota_command
from reframe_envres.quota import folder

ONE = noting(T={'num_gpus_per_node': 2})


@pytest.fixture
def busy(site):
    """This run has two jobs running and two held."""
    prepare(site, suite('two_gpus_each'), SHARED)
    process = start_run(site, 'busy', SECONDS_EACH='6', PYTHONUNBUFFERED='1')
    wait_until(lambda: len(started(site)) == 2)
    yield process
    process.send_signal(signal.SIGCONT)
    process.terminate()
    # Its output is not checked, because a signal during ReFrame's logging prints a traceback.
    process.communicate(timeout=240)


def test_three_runs_share_a_quota_and_one_is_killed(site):
    quotas.three_runs_share_a_quota_and_one_is_killed(site)


@BOTH_POLICIES
def test_a_run_waits_for_another_and_that_is_no_run_time(site, busy, policy):
    run = site.reframe('-r', '-n', 'T%i=0', policy, SECONDS_EACH='0').passed()
    assert 'other runs have 2 job(s) queued or running' in run.output
    (case,) = run.cases.values()
    assert case['time_run'] < case['time_total'] - 2
    assert peak(site) == 4


def test_pools_borrow_and_give_way_across_runs(site):
    pools = [{'name': name, 'tags': name, 'deserved': {'gpus': 2}} for name in 'ab']
    prepare(site, suite('two_pools_across_runs'), {**SHARED, 'pools': pools})
    first = start_run(site, 'first', '-n', 'A')
    wait_until(lambda: len(started(site)) == 2)
    wait_until(lambda: shown(site)['pools'][0]['waiting'].get('gpus') == 8)
    pool = shown(site)['pools'][0]
    assert [pool[key]['gpus'] for key in ('deserved', 'used', 'borrowed')] == [2, 4, 2]
    text = site.tool('quota', 'quota', files=()).output
    assert 'a     2 GPUs    4 GPUs  2 GPUs    8 GPUs' in text and text.count('site:part+env') == 2
    site.reframe('-r', '-n', 'B').passed()
    assert site.finish(first).status == 0
    assert started(site).index('B') <= 5 and peak(site) == 4


def test_only_a_dead_runs_claims_are_released(site, busy):
    (run,) = shown(site)['runs']
    for name, words in ((run['run'], 'Stop it there first'), ('7', 'there is no run')):
        refused = site.tool('quota', 'quota', '--release', name, files=())
        assert refused.status == 2 and words in refused.complaints
    busy.kill()
    busy.wait()
    assert shown(site)['pools'][0]['used'] == {'gpus': 4}
    assert shown(site, '--release', run['run'])['runs'] == []


def test_a_process_that_dies_with_the_lock_holds_up_nobody(site):
    prepare(site, ONE, SHARED)
    (site.folder / 'quota').mkdir()
    holder = site.start(sys.executable, '-c', suite('program_holds_the_ledger'))
    assert holder.stdout.readline() == 'locked\n'
    site.write('quota/ledger.new', '{"half')
    waiting = site.start_reframe('-r')
    with pytest.raises(subprocess.TimeoutExpired):
        waiting.wait(3)
    holder.kill()
    site.finish(holder)
    assert 'WARNING' not in site.finish(waiting).passed().output


def test_of_policies_that_disagree_the_lower_holds(site, busy):
    prepare(site, suite('two_gpus_each'), {**SHARED, 'capacity': {'gpus': 8}})
    run = site.reframe('-r', '-n', 'T%i=0', SECONDS_EACH='0').passed()
    assert run.output.count('the capacity is 8 GPUs here, and 4 GPUs there') == 1
    assert peak(site) == 4


@pytest.mark.parametrize(
    ('damage', 'words'),
    [
        (lambda text: text[:-20], 'is damaged'),
        (lambda text: text.replace(b'"tickets":', b'"tickets":9'), 'is damaged'),
        (lambda _: b'', 'is damaged'),
        (lambda _: b'\xff[1]\n', "another program's"),
        (lambda text: text.replace(b'"version": 1', b'"version": 2'), 'Upgrade reframe-envres'),
    ],
)
def test_a_torn_or_foreign_ledger_stops_a_run_before_its_first_job(site, damage, words):
    prepare(site, ONE, SHARED)
    shutil.copytree(ROOT / 'tests' / 'quota-folders' / 'v1', site.folder / 'quota')
    ledger = site.folder / 'quota' / folder.LEDGER
    ledger.write_bytes(damaged := damage(ledger.read_bytes()))
    run = site.reframe('-r')
    assert run.status != 0 and 'quota-folder' in run.output and words in run.output
    assert words in site.tool('quota', 'quota', files=()).complaints
    assert (started(site), ledger.read_bytes()) == ([], damaged)


def test_a_stored_folder_opens_whole(site):
    shutil.copytree(ROOT / 'tests' / 'quota-folders' / 'v1', site.folder / 'quota')
    (run,) = shown(site)['runs']
    assert not run['alive']
    assert [(claim['job'], claim['amounts']) for claim in run['claims']] == [
        ('11', {'gpus': 2}),
        ('12', {'gpus': 2}),
    ]


def test_a_ledger_that_is_lost_midway_is_made_anew_with_no_overrun(site, busy):
    # It must not be stopped while it has the lock.
    with folder.Folder(str(site.folder / 'quota')).ledger():
        busy.send_signal(signal.SIGSTOP)
    (site.folder / 'quota' / folder.LEDGER).unlink()
    later = site.start_reframe('-r', '-n', 'T%i=0', SECONDS_EACH='0')
    while 'WAIT' not in (line := later.stdout.readline()):
        assert line
    assert 'a run has yet to enter its jobs' in line
    busy.send_signal(signal.SIGCONT)
    site.finish(later).passed()
    assert peak(site) == 4


def test_on_a_full_disk_nothing_is_submitted_until_there_is_room(site):
    prepare(site, suite('two_gpus_each', SECONDS=1) + suite('full_disk'), SHARED)
    process = site.start_reframe('-r')
    wait_until(lambda: len(started(site)) == 2)
    marker = site.write('full', '')
    while 'WARNING' not in (line := process.stdout.readline()):
        assert line
    assert 'quota-folder' in line and 'No space left on device. Free some space' in line
    time.sleep(2)
    assert len(started(site)) == 2
    marker.unlink()
    site.finish(process).passed()


def test_a_path_that_is_no_folder_is_told(site):
    prepare(site, ONE, {**SHARED, 'shared': 'checks.py/quota'})
    run = site.reframe('-r')
    assert run.status != 0 and 'quota-folder: cannot use' in run.output and not started(site)
    assert site.reframe('--dry-run').status == 0
    assert 'no run has used' in site.tool('quota', 'nowhere', files=()).complaints


def test_the_group_can_share_the_folder_whatever_the_umask_and_a_stray_file_is_told(site):
    site.umask = 0o077
    prepare(site, ONE, SHARED)
    site.reframe('-r').passed()
    modes = {
        path.name: stat.S_IMODE(path.stat().st_mode) for path in site.folder.glob('quota/**/*')
    }
    assert modes == {folder.LEDGER: 0o660, folder.LOCKS: 0o660}
    assert stat.S_IMODE(os.stat(site.folder / 'quota').st_mode) == 0o2770
    site.write('quota/notes.txt', '')
    assert "also holds 'notes.txt'" in site.reframe('-r').passed().output


def mount(monkeypatch, path, kind, options):
    mounts = [
        SimpleNamespace(mountpoint='/', fstype='ext4', opts='rw'),
        SimpleNamespace(mountpoint=str(path), fstype=kind, opts=options),
    ]
    monkeypatch.setattr('psutil.disk_partitions', lambda all: mounts)


def test_beegfs_will_do_only_with_global_locks(tmp_path, monkeypatch):
    config, quota = tmp_path / 'client.conf', folder.Folder(str(tmp_path / 'quota'))
    mount(monkeypatch, tmp_path, 'beegfs', f'rw,relatime,cfgFile={config}')
    config.write_text('# tuneUseGlobalFileLocks = true\ntuneUseGlobalFileLocks  = false\n')
    with pytest.raises(folder.FolderError, match='set tuneUseGlobalFileLocks = true'):
        quota.create()
    config.write_text('tuneUseGlobalFileLocks  = true\r\n')
    quota.create()


def test_a_run_that_others_keep_taking_for_dead_submits_no_more(site, busy):
    """We play a run on another host, to which this one's lock does not show."""

    def take_for_dead():
        with folder.Folder(str(site.folder / 'quota')).ledger() as ledger:
            (run,) = ledger['runs'].values()
            was_alive, run['is_dead'] = not run['is_dead'], True
        return was_alive

    wait_until(take_for_dead)
    wait_until(take_for_dead)  # It has entered its jobs again, as after a lock that NFS lost.
    assert 'No job is submitted meanwhile' in read_until(busy, 'do not hold across hosts', 1)
    busy.kill()  # A signal that it could catch might arrive while it is still logging that line.


@pytest.mark.parametrize('holds_the_ledger', [False, True])
def test_a_run_is_released_whose_vanished_host_still_holds_its_locks(
    site, busy, holds_the_ledger, monkeypatch
):
    path = site.folder / 'quota'
    with folder.Folder(str(path)).ledger() as ledger:
        busy.send_signal(signal.SIGSTOP)
        ((name, run),) = ledger['runs'].items()
        run['host'] = 'vanished'
    assert shown(site)['runs'][0]['alive']
    command = (
        sys.executable,
        '-c',
        suite('program_holds_the_ledger') if holds_the_ledger else 'print("locked")',
    )
    with site.start(*command) as holder:
        assert holder.stdout.readline() == 'locked\n'
        monkeypatch.setattr(folder, 'LOCK_TIMEOUT', 0.5)
        result = CliRunner().invoke(quota_command, [str(path), '--release', name])
        holder.kill()
    assert (result.exception, shown(site)['runs']) == (None, [])


def test_a_run_that_waits_names_a_dead_run_and_how_to_release_it(site, busy):
    (run,) = shown(site)['runs']
    later = start_run(site, 'later', '-n', 'T%i=0', SECONDS_EACH='0', PYTHONUNBUFFERED='1')
    read_until(later, '[ WAIT     ]', 1)
    busy.kill()
    assert f'--release {run["run"]}' in read_until(later, 'is dead', 1)
    assert site.finish(later).status == 0


@pytest.mark.parametrize(
    ('kind', 'options'),
    [
        ('lustre', 'rw,localflock,lazystatfs'),
        ('nfs', 'rw,vers=3,local_lock=all'),
        ('nfs', 'nolock'),
        ('cifs', 'rw,nobrl'),
        ('fuse.sshfs', 'rw'),
        ('fuse.daos', 'rw'),
        ('fuse.never-heard-of', 'rw'),
        ('fuse', 'rw'),
        ('virtiofs', 'rw'),
        ('beegfs', 'rw,cfgFile=/no/such/file'),
    ],
)
def test_a_mount_whose_locks_are_private_is_refused(tmp_path, monkeypatch, kind, options):
    mount(monkeypatch, tmp_path, kind, options)
    with pytest.raises(folder.FolderError, match='other hosts would not see our locks'):
        folder.Folder(str(tmp_path / 'quota')).create()


@pytest.mark.parametrize(
    'kind', ['nfs4', 'fuse.glusterfs', 'fuse.ceph-fuse', 'fuseblk', 'fuse.fuse-overlayfs']
)
def test_a_mount_whose_locks_reach_every_host_that_has_it_is_taken(tmp_path, monkeypatch, kind):
    mount(monkeypatch, tmp_path, kind, 'rw')
    folder.Folder(str(tmp_path / 'quota')).create()
    assert (tmp_path / 'quota').is_dir()


@pytest.mark.skipif(os.getuid() != 0, reason='only root can be two users')
def test_two_users_of_one_group_share_a_folder(site):
    with tempfile.TemporaryDirectory() as project:
        os.chown(project, 0, 4000)
        os.chmod(project, 0o2770)
        for user in ('4001', '4002', '4001'):
            done = site.call(
                sys.executable, '-c', suite('program_joins_as_a_user'), f'{project}/quota', user
            )
            assert done.status == 0, done.output
            assert os.stat(f'{project}/quota/{folder.LEDGER}').st_uid == int(user)
