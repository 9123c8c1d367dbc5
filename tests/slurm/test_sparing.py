"""On a real Slurm, a record that leaves its samples to the accounts gives the same advice."""

from support.memory import MIB, record_of
from support.rightsizing import suggest
from support.suites import suite


def test_the_advice_is_the_same_with_fewer_samples(slurm_site):
    site, calls = slurm_site, slurm_site.folder / 'sampled'
    site.program('sstat', 'echo "$@" >>"$HOME/sampled"\nPATH=${PATH#*:} exec sstat "$@"')
    site.checks(suite('oversized'))

    def night(path, **more):
        calls.write_text('')
        policy = {'rules': [{'portable': True}], 'record': {'path': path, **more}}
        site.configure(policy=policy, scheduler='slurm', launcher='srun')
        site.reframe('-r').passed()
        jobs = {job['test']: job for job in record_of(site, path)['jobs'] if job['test'] != 'Short'}
        (site.folder / 'sizes.yaml').unlink(missing_ok=True)
        return jobs, suggest(site, path), len(calls.read_text().splitlines())

    whole, advice, all_samples = night('whole.json', sample_every='2s')
    spared, same_advice, samples = night('spared.json')
    assert len(advice) == 3 and same_advice == advice
    assert samples < all_samples / 2
    for name, job in spared.items():
        assert job['peak_doubts'] == whole[name]['peak_doubts']
        assert abs(job['peak_at_most'] - whole[name]['peak_at_most']) < 8 * MIB
