"""Random layerings go through stock ReFrame and through us to qsub."""

from support.pbs_layerings import compare_layerings


def test_qsub_takes_what_we_write_and_reads_it_as_we_do(pbs):
    compare_layerings(pbs)
