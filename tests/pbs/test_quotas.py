from support import quotas


def test_three_runs_share_a_quota_and_one_is_killed(pbs_site):
    quotas.three_runs_share_a_quota_and_one_is_killed(pbs_site)


def test_a_run_is_killed_while_it_submits(pbs_site):
    quotas.a_run_is_killed_while_it_submits(pbs_site, 'qsub')
