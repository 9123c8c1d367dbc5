"""The values of exported variables stay out of what a whole run and the commands print."""

import pytest
from support.inprocess import site_of
from support.suites import plain


@pytest.mark.parametrize('system', ['site', 'site:plain'])
def test_a_token_is_masked_on_a_partition_that_has_no_template_for_it(site, system):
    config = site_of(
        templates={'login': ['--export=TOKEN={token}']},
        environment={'login': {'token': 'hunter2'}, 'memory': {'size': '4G'}},
        processor={'num_cpus': 4},
    )
    partitions = config['systems'][0]['partitions']
    partitions.append(partitions[0] | {'name': 'plain', 'resources': []})
    site.configure(config=config)
    site.checks(plain(T={}))
    run = site.reframe('--dry-run', f'--system={system}').passed()
    lint = site.tool('lint', f'--system={system}', '-c', 'checks.py')
    for output in (run.output, lint.output):
        assert "login (token='***')" in output
        assert "memory (size='4G')" in output
        assert 'hunter2' not in output
