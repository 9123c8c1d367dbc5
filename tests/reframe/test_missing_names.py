"""ReFrame may rename whatever we use in it. Only a site that needs that name is stopped then.

We take a name away by looking for another one, so ReFrame itself stays whole. Slurm is a fake.
"""

import pytest
from support import instant_slurm
from support.runs import ROOT, WITH_CHECKS
from support.suites import plain, suite

from reframe_envres.plugin import patches
from reframe_envres.plugin.features import TESTED
from reframe_envres.plugin.patches import PATCHES, Feature

EACH_NAME = pytest.mark.parametrize('index', range(len(PATCHES)), ids=list(map(str, PATCHES)))
EVERYTHING = {
    'rules': [
        {
            'portable': True,
            'memory_oversubscription': True,
            'defaults': {'time': {'limit': '1h'}},
            'limits': {'time': '2h'},
        },
        {'tests': 'Others', 'first_fit': ['--qos=short', '--qos=long']},
    ],
    'quotas': {'capacity': {'jobs': 1}},
    'record': {'perflog': True},
}
SIZED = {'extra_resources': {'memory': {'size': '1Gi'}}}


def without(index, *lines):
    return '\n'.join([suite('site_lacks_a_name', INDEX=index), *lines])


def assert_stopped(run, patch, features):
    assert run.status != 0 and '[ RUN ' not in run.output, run.output
    assert f'{patch}_gone, which it needs for' in run.output and TESTED in run.output, run.output
    assert any(feature.value in run.output for feature in features)


def test_the_installed_reframe_has_every_name():
    assert [str(patch) for patch in PATCHES if not patches.exists(patch)] == []


@EACH_NAME
def test_a_site_with_no_policy_on_local_needs_only_what_writes_headers(site, index):
    site.configure(without(index, 'reframe_envres.enable()'), scheduler='local')
    site.checks(plain(T={}, Fails={'executable': 'true'}))
    run = site.reframe('-r')
    if Feature.HEADERS in PATCHES[index].serves:
        assert_stopped(run, PATCHES[index], [Feature.HEADERS])
    else:
        assert run.results == {'T': 'pass', 'Fails': 'fail'} and 'WARNING' not in run.output
        assert 'sanity error' in run.cases['Fails']['fail_reason']


@EACH_NAME
def test_a_site_with_every_feature_is_stopped_or_keeps_its_limits(site, index):
    instant_slurm.install(site)
    site.write('envres.yaml', repr(EVERYTHING))
    partition = {'scheduler': 'slurm', 'launcher': 'local', 'environs': ['builtin']}
    pbs = {**partition, 'name': 'pbs', 'scheduler': 'pbs'}
    system = {'name': 's', 'hostnames': ['.*'], 'partitions': [{**partition, 'name': 'p'}, pbs]}
    site.configure(without(index), config={'systems': [system]})
    tests = {'Fine': SIZED, 'Long': {**SIZED, 'time_limit': '3h'}}
    tests = {name: {**own, 'valid_systems': ['s:p']} for name, own in tests.items()}
    if serves := set(PATCHES[index].serves) - {Feature.COMMANDS}:  # It never gets to these.
        shaped = {'num_tasks': 0, 'extra_resources': {'binding': {'threads': 'cores'}}}
        tests['Others'] = shaped
    site.checks(plain(**tests))
    switch = ROOT / 'reframe_envres' / 'activation' / 'envres_on.py'
    files = ('-C', 'site.py', '-C', switch, '-c', 'checks.py')
    run = site.reframe(
        '-r', '-S', 'Fine.num_tasks=1', files=files, REFRAME_ENVRES_POLICY='envres.yaml'
    )
    if serves:
        assert_stopped(run, PATCHES[index], serves)
    else:
        assert run.results == {'Fine': 'pass', 'Long': 'fail'}, run.output
        assert 'over-limit' in run.cases['Long']['fail_reason']
        assert 'Quotas of reframe-envres' in run.output


@pytest.mark.parametrize('feature', [x for x in Feature if x is not Feature.HEADERS])
def test_a_site_on_slurm_keeps_its_limit_without_the_features_that_it_does_not_use(site, feature):
    index = next(n for n, patch in enumerate(PATCHES) if feature in patch.serves)
    instant_slurm.install(site)
    policy = {'rules': [{'portable': True, 'limits': {'time': '2h'}}]}
    site.configure(without(index, f'reframe_envres.enable({policy})'), scheduler='slurm')
    site.checks(plain(Fine={**SIZED, 'time_limit': '1h'}, Long={**SIZED, 'time_limit': '3h'}))
    run, used = site.reframe('-r'), {Feature.FOLLOWING, Feature.SLURM, Feature.LOGS}
    if used & set(PATCHES[index].serves):
        assert_stopped(run, PATCHES[index], used)
    else:
        assert run.results == {'Fine': 'pass', 'Long': 'fail'} and 'WARNING' not in run.output


def test_a_layout_that_only_a_hook_gives_fails_its_test_with_that_message(site):
    index = PATCHES.index(patches.RUN_TEST)
    site.configure(without(index, 'reframe_envres.enable()'), scheduler='local')
    site.checks(plain(Plain={}), suite('shaped_by_a_hook'))
    run = site.reframe('-r')
    assert run.results == {'Plain': 'pass', 'Shaped': 'fail'}
    assert Feature.LAYOUT.value in run.cases['Shaped']['fail_reason']


def test_the_manual_names_the_releases_that_the_message_names():
    assert f'ReFrame {TESTED}' in (ROOT / 'docs' / 'install.md').read_text()


@pytest.mark.parametrize('command', [('lint',), ('explain', '--diff')])
def test_a_command_says_it_once_and_blames_no_test(site, command):
    index = PATCHES.index(patches.JOB_STATE)
    # The name has to be gone before the command switches the plugin on.
    site.write(
        'start.py', without(index, 'from reframe_envres.commands import main', 'exit(main())')
    )
    site.configure(scheduler='slurm')
    site.checks(plain(One={}, Two={}))
    done = site.call('python', 'start.py', *command, *WITH_CHECKS)
    assert (done.status, done.output.count('cannot work with')) == (2, 1), done.output
