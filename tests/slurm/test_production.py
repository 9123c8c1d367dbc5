"""Go through some weeks of the manual's nightly set-up, on a real Slurm and on this machine."""

import json
import os
import shutil
import signal
import time

import psutil
import pytest
import yaml
from support.pages import DOCS, follow_from_the_start
from support.records import DAY, moved
from support.runs import BIN, Site
from support.slurm import Slurm

FILTER = """
function slurm_job_submit(job, partitions, uid)
    %s
    return slurm.SUCCESS
end
function slurm_job_modify(job, old, partitions, uid) return slurm.SUCCESS end
"""
TAKES_A_GPU = 'if job.name == "rfm_Train" then job.tres_per_node = "gres:gpu:a100:1" end'


class Production:
    """Each day, cron's two lines are run as cron would, and the earlier records get a day older."""

    def __init__(self, site, slurm):
        self.site, self.slurm = site, slurm
        site.write('.profile', f'PATH={site.variables["PATH"]}\n')
        follow_from_the_start(DOCS / 'how-to' / 'production.md', site)
        lines = (site.folder / 'crontab').read_text().splitlines()[1:]
        kept = [f'{name}={site.variables[name]}' for name in ('HOME', 'SLURM_CONF')]
        start = ('env', '-i', '-C', '/', *kept, 'PATH=/usr/bin:/bin', 'sh', '-c')
        self.nightly, self.morning = ((*start, line.split(maxsplit=5)[-1]) for line in lines)
        self.edit('checks/good.py', 'sleep(6)', 'sleep(0)')

    def edit(self, name, old, new):
        text = (self.site.folder / name).read_text()
        assert old in text
        self.site.write(name, text.replace(old, new))

    def next_day(self):
        for path in self.site.folder.glob('records/*.json'):
            path.write_text(json.dumps(moved(json.loads(path.read_text()), -DAY)))

    def mail(self):
        done = self.site.call(*self.morning)
        assert done.status == bool(done.output), done.output
        assert len(done.output.splitlines()) <= 25 and '\x1b' not in done.output, done.output
        return done.output

    def night(self):
        self.next_day()
        assert self.site.call(*self.nightly).output == ''
        return self.mail()

    def night_whose_first_run_is_killed(self):
        self.next_day()
        self.edit('checks/good.py', 'sleep(0)', 'sleep(60)')
        before, script = set(self.site.folder.glob('records/*')), self.site.start(*self.nightly)
        while not any(
            'Stream' in x.read_text() for x in set(self.site.folder.glob('records/*.json')) - before
        ):
            assert script.poll() is None
            time.sleep(0.2)
        self.edit('checks/good.py', 'sleep(60)', 'sleep(0)')
        children = psutil.Process(script.pid).children(recursive=True)
        next(x for x in children if x.name() == 'reframe').send_signal(signal.SIGKILL)
        self.slurm.drain()
        self.site.finish(script)
        return self.mail()

    def set_filter(self, body):
        """Slurm loads the script again if its time has changed."""
        with open(f'{self.slurm.folder}/job_submit.lua', 'w') as file:
            file.write(FILTER % body)


@pytest.fixture
def production(tmp_path, cluster, slurm_prefix):
    slurm = cluster(Slurm, slurm_prefix, True, 'JobSubmitPlugins=lua', '', '', FILTER % '')
    (tmp_path / 'home').mkdir()
    yield Production(Site(tmp_path / 'home', slurm.environment), slurm)
    slurm.drain()


@pytest.mark.any_release
def test_each_bad_morning_has_a_short_mail_with_the_cause_and_a_good_one_has_none(production):
    site, scontrol = production.site, production.slurm.call
    old = site.write('records/old/a.json', next(site.folder.glob('records/*.json')).read_text())
    os.utime(old, (time.time() - 92 * DAY,) * 2)
    assert production.night() == '' and not old.exists()
    assert 'Stream' in (site.folder / 'report.html').read_text()
    assert 'suggest wrote this file' in (site.folder / 'sizes.yaml').read_text()

    scontrol('scontrol', 'update', 'node=n2', 'state=drain', 'reason=repair')
    mail = production.night()
    scontrol('scontrol', 'update', 'node=n2', 'state=resume')
    assert 'shrunk: Hello (distributed) on hpc:small' in mail and 'n2, which is now down' in mail
    assert len(mail.splitlines()) == 3

    scontrol('scontrol', 'update', 'partition=small', 'MaxTime=10')
    mail = production.night()
    scontrol('scontrol', 'update', 'partition=small', 'MaxTime=30')
    assert 'partitions.small.max_time was 30m, and is now 10m' in mail

    production.set_filter(TAKES_A_GPU)
    mail = production.night()
    production.set_filter('')
    assert 'Train on hpc:main+cuda' in mail and 'asked for 2 GPUs, and got 1' in mail

    production.edit('checks/good.py', "['cuda']", "['none']")
    mail = production.night()
    production.edit('checks/good.py', "['none']", "['cuda']")
    assert 'missing: Train on hpc:main+cuda' in mail

    mail = production.night_whose_first_run_is_killed()
    assert 'on hpc was killed' in mail and 'unfinished: ' in mail and 'Stream on hpc:main' in mail

    assert production.night() == ''
    production.next_day()
    assert 'No run has started in that time' in production.mail()

    # A run that stops before its first test writes no record, and must not pass for a good one.
    site.write('envres.yaml', 'rulez: []')
    assert 'rulez' in production.night()


@pytest.mark.any_release
def test_ci_gets_only_what_is_committed_and_needs_no_scheduler(production):
    site = production.site
    git = ('git', '-c', 'user.name=test', '-c', 'user.email=test@example.org')
    for step in (['init'], ['add', '.'], ['commit', '-m', 'All'], ['clone', '.', '../ci']):
        assert site.call(*git, *step).status == 0
    assert not {'sizes.yaml', 'records', 'stage', 'logs'} & {*os.listdir(site.folder.parent / 'ci')}
    lines = yaml.safe_load((site.folder / '.gitlab-ci.yml').read_text())['check']['script']

    def statuses_in_ci():
        start = ('env', '-i', '-C', '../ci', f'PATH={BIN}', f'SLURM_CONF={os.devnull}')
        return [site.call(*start, *line.split()).status for line in lines]

    assert statuses_in_ci() == [0, 0]
    production.edit('checks/good.py', "'echo hello'", "'echo hello'\n    time_limit = '3h'")
    shutil.copy(site.folder / 'checks' / 'good.py', site.folder.parent / 'ci' / 'checks')
    assert statuses_in_ci() == [1, 1]
    assert 'refused: Hello on hpc:small+builtin' in production.night()
