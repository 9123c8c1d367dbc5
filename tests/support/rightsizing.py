"""The loop of run, `suggest` and run, for each real scheduler."""

import yaml

from .memory import MIB, record_of
from .suites import suite


def suggest(site, *records):
    assert site.tool('suggest', *records, '-o', 'sizes.yaml', files=()).status == 0
    return yaml.safe_load((site.folder / 'sizes.yaml').read_text())['rules']


def configure(site, **partition):
    record = {'path': 'runs/run.json', 'sample_every': '1s'}
    site.write('sizes.yaml', 'rules: []')
    policy = {'include': 'sizes.yaml', 'rules': [{'portable': True}], 'record': record}
    site.configure(policy=policy, **partition)


def assert_the_loop_lowers_and_breaks_no_test(site, kills=True, **partition):
    configure(site, **partition)
    site.checks(suite('oversized'))
    site.reframe('-r').passed()
    for job in record_of(site, 'runs/run.json')['jobs']:
        if job['test'] != 'Short':
            assert job['elapsed_at_most'] >= 9 and job['elapsed'] <= 30
            assert job['cpu_seconds'] < 8
            assert 0 <= job['queue']['seconds'] < 30
    advice = suggest(site, 'runs')
    assert len(advice) == 3, (site.folder / 'sizes.yaml').read_text()

    assert 'WARNING' not in site.reframe('-r').passed().output
    for job in record_of(site, 'runs/run-2.json')['jobs']:
        size, seconds = job['memory']['size'] // MIB, job['request']['seconds']
        assert (size, seconds) in ([(2048, None)] if job['test'] == 'Short' else [(192, 300)])
    assert suggest(site, 'runs') == suggest(site, 'runs/run-2.json') == advice
    if not kills:
        return

    run = site.reframe('-r', '-n', 'Big', '-S', 'Big.mib=500').passed()
    assert run.output.count('It runs again at its own request') == 1
    assert 'out-of-memory: Big %x=b*' in run.output
    assert 'sizes.yaml, rule 2 (memory 192 MiB in place of 2 GiB, time 5m in' in run.output
    assert suggest(site, 'runs')[1]['overrides']['memory']['size'] in ('640Mi', '672Mi')
