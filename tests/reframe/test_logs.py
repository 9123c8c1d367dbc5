"""ReFrame's performance log and its run report tell what a job has got."""

import pytest
from support import instant_slurm
from support.suites import plain, suite

MEMORY = {'memory': ['--mem={size}']}
ALL = '%(check_result)s|%(check_#ALL)s'
CLAMP = {'limits': {'memory_per_node': '2Gi', 'time': '30m'}, 'over_limit': 'clamp'}


def overrides(**values):
    return {'overrides': values}


@pytest.mark.parametrize(
    ('templates', 'own', 'rule', 'option', 'shown', 'seconds'),
    [
        (MEMORY, {'memory': {'size': '16G'}}, {}, '', {'memory': {'size': '16G'}}, 3600),
        (
            MEMORY,
            {'memory': {'size': '16G'}, 'qos': {'name': 'q'}},
            overrides(memory={'size': '256M'}, time={'limit': '5m'}),
            '',
            {'memory': {'size': '256M'}, 'qos': {'name': 'q'}},
            300,
        ),
        (MEMORY, {'memory': {'size': '16G'}}, CLAMP, '', {'memory': {'size': '2Gi'}}, 1800),
        (MEMORY, {'memory': {'size': '16G'}}, {}, '--mem=3G', {'memory': {'size': '3Gi'}}, 3600),
        (MEMORY, {}, {}, 'memory.size=3G', {'memory': {'size': '3G'}}, 3600),
        (MEMORY, {}, {}, '--time=7', {}, 420),
        (
            MEMORY,
            {'memory': {'size': '16G'}},
            overrides(memory={'per_cpu': '1G'}),
            '',
            {'memory': {'per_cpu': '1G'}},
            3600,
        ),
        (
            {'ram': ['--mem={mb}M']},
            {'ram': {'mb': 16000}},
            overrides(ram={'mb': 100}),
            '',
            {'ram': {'mb': '100'}},
            3600,
        ),
        (
            {'ram': ['--mem={mb}M']},
            {'ram': {'mb': 16000}},
            overrides(memory={'size': '1Gi'}),
            '',
            {'memory': {'size': '1Gi'}},
            3600,
        ),
        (
            {'wall': ['--time={minutes}']},
            {'wall': {'minutes': 90}},
            CLAMP,
            '',
            {'time': {'limit': '30m'}},
            1800,
        ),
    ],
)
def test_the_report_has_what_was_submitted(site, templates, own, rule, option, shown, seconds):
    site.program('sbatch', 'echo refused >&2; exit 1')
    site.configure(policy={'rules': [rule]}, templates=templates, scheduler='squeue')
    site.checks(plain(T={'extra_resources': own, 'time_limit': '1h'}))
    case = site.reframe('-r', *([f'-J={option}'] if option else [])).cases['T']
    assert (case['extra_resources'], case['time_limit']) == (shown, seconds)


def logged(site, **record):
    rule = {'portable': True, **overrides(memory={'size': '256Mi'}, time={'limit': '5m'})}
    site.configure(policy={'rules': [rule], **record}, scheduler='local')
    site.checks(suite('measures_speed'))
    handler = {'type': 'filelog', 'prefix': 'p', 'level': 'info', 'format': ALL}
    with (site.folder / 'site.py').open('a') as file:
        print(f"site_configuration['logging'][0]['handlers_perflog'] = {[handler]}", file=file)
    site.reframe('-r').passed()
    head, *_, row = (site.folder / 'perflogs/p/Speed.log').read_text().splitlines()
    return dict(zip(head.split('|'), row.split('|'), strict=True))


def test_the_performance_log_has_it_too_and_gains_columns_only_on_request(site):
    usual = logged(site, record={})
    assert '256Mi' in usual['extra_resources'] and '16Gi' not in usual['extra_resources']
    assert float(usual['time_limit']) == 300
    more = logged(site, record={'perflog': True})
    added = {name: float(more[name]) for name in more.keys() - usual.keys()}
    assert (added.pop('envres_memory'), added.pop('envres_time_limit')) == (256 << 20, 300)
    assert 100 << 20 < added.pop('envres_peak') < 130 << 20
    assert added.pop('envres_elapsed') >= 1  # On this machine, that is only a lower bound.
    assert added == {'envres_wait': 0}


def test_hooks_and_dependent_tests_find_what_the_author_has_set(site):
    instant_slurm.install(site)
    site.configure(templates={'ram': ['--mem={megabytes}M']})
    site.checks(suite('reads_own_resources'))
    run = site.reframe('-r', '-J', 'mem=300M').passed()
    assert run.cases['Reads']['extra_resources'] == {'memory': {'size': '300Mi'}}
