"""Follow the pages of the manual that need a scheduler."""

from support.pages import DOCS, follow_from_the_start


def test_catching_jobs_that_can_never_run(slurm_site):
    follow_from_the_start(DOCS / 'how-to' / 'impossible-jobs.md', slurm_site)
    assert (slurm_site.folder / 'cluster.json').stat().st_size > 1000
