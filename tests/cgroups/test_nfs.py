"""Runs that share a quota through two NFS mounts, as on two login nodes."""

from support import quotas
from support.suites import noting, suite
from support.vm import VmSite


def test_two_runs_on_two_mounts_stay_within_one_quota(vm):
    site = VmSite(vm, scheduler='slurm')
    policy = "{'quotas': {'capacity': {'jobs': 2}, 'shared': os.environ['QUOTA']}}"
    site.configure(head=f'import os; reframe_envres.enable({policy})')
    site.checks(suite('noting'), noting(T={'i': range(5), 'seconds': 8.0}))
    processes = [
        site.start_reframe(
            '-r', f'--prefix={x}', f'--report-file={x}.json', QUOTA=f'/nfs/{x}/{site.folder.name}'
        )
        for x in 'ab'
    ]
    runs = [site.finish(process, timeout=1200) for process in processes]
    for run in runs:
        assert run.status == 0 and 'WARNING' not in run.output, run.output
    assert any('other runs have' in run.output for run in runs)
    assert (len(quotas.started(site)), quotas.peak(site)) == (10, 2)
