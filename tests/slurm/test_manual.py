"""Follow the pages of the manual that need a scheduler."""

import os
import shutil
import time

import pytest
import yaml
from support.pages import DOCS, follow_from_the_start
from support.runs import BIN


def test_catching_jobs_that_can_never_run(slurm_site):
    follow_from_the_start(DOCS / 'how-to' / 'impossible-jobs.md', slurm_site)
    assert (slurm_site.folder / 'cluster.json').stat().st_size > 1000


@pytest.mark.any_release
def test_the_nightly_run(slurm_site):
    site = slurm_site
    site.write('.profile', f'PATH={site.variables["PATH"]}\n')
    follow_from_the_start(DOCS / 'how-to' / 'production.md', site)
    from_cron = (site.folder / 'crontab').read_text().splitlines()[-1].split(maxsplit=5)[-1]

    def night():
        kept = (f'{name}={site.variables[name]}' for name in ('HOME', 'SLURM_CONF'))
        return site.call('env', '-i', '-C', '/', *kept, 'PATH=/usr/bin:/bin', 'sh', '-c', from_cron)

    def edit(old, new):
        tests = site.folder / 'checks' / 'good.py'
        site.write('checks/good.py', tests.read_text().replace(old, new))

    # A good night is silent, and removes only the old records.
    (first,) = site.folder.glob('records/*.json')
    old = shutil.copy(first, first.with_name('old.json'))
    os.utime(old, (time.time() - 92 * 86400,) * 2)
    good = night()
    assert (good.status, good.output) == (0, '')
    assert (old.exists(), len(list(site.folder.glob('records/*.json')))) == (False, 2)
    assert 'Stream' in (site.folder / 'report.html').read_text()
    assert 'suggest wrote this file' in (site.folder / 'sizes.yaml').read_text()

    # CI gets only what is committed, and has no scheduler.
    git = ('git', '-c', 'user.name=test', '-c', 'user.email=test@example.org')
    for step in (['init'], ['add', '.'], ['commit', '-m', 'All'], ['clone', '.', '../ci']):
        assert site.call(*git, *step).status == 0
    assert not {'sizes.yaml', 'records', 'stage'} & set(os.listdir(site.folder.parent / 'ci'))
    lines = yaml.safe_load((site.folder / '.gitlab-ci.yml').read_text())['check']['script']

    def statuses_in_ci():
        start = ('env', '-i', '-C', '../ci', f'PATH={BIN}', f'SLURM_CONF={os.devnull}')
        return [site.call(*start, *line.split()).status for line in lines]

    assert statuses_in_ci() == [0, 0]
    edit("executable = 'echo hello'", "executable = 'echo hello'\n    time_limit = '3h'")
    shutil.copy(site.folder / 'checks' / 'good.py', site.folder.parent / 'ci' / 'checks')
    assert statuses_in_ci() == [1, 1]

    bad = night()
    assert bad.status == 1
    assert 'refused: Hello on hpc:small+builtin' in bad.output

    # A run that stops before its first test writes no record, and must not pass for a good one.
    sorted(site.folder.glob('records/*.json'))[-1].unlink()
    site.write('envres.yaml', 'rulez: []')
    broken = night()
    assert (broken.status, 'the policy of reframe-envres is wrong' in broken.output) == (1, True)
