"""Write one job script with ReFrame's own pipeline and backends, inside the test process.

The keywords are those of the acceptance cases (tests/cases/README.md).
"""

import contextlib
import itertools
import re
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

import reframe as rfm
import reframe.core.config
import reframe.core.runtime as runtime
from reframe.core.exceptions import ReframeError, SkipTestError

import reframe_envres
from reframe_envres.history.ranges import KnownRanges, RangeFinder
from reframe_envres.model.resources import Resource
from reframe_envres.plugin import activation, patches, session
from reframe_envres.plugin import clusters as plugin_clusters
from reframe_envres.plugin import script as plugin_script

BOILERPLATE = re.compile(
    r'#SBATCH --(job-name="rfm_|(output|error)=rfm_|ntasks=1$)|#PBS -[Noe] rfm_'
)

KNOWN = KnownRanges()  # Unlike jobs share these, as they do in a run.


@dataclass
class Outcome:
    header: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    error: str = ''
    skipped: bool = False
    test: object = None
    job: object = None
    resolution: object = None
    ranges: object = None  # This says how far advice could resize the job.
    own_request: object = None
    text: str = ''

    @property
    def lines(self):
        """The directives, less their prefix and what every job has."""
        assert not self.error, self.error
        return [
            re.sub('^#(SBATCH|PBS) ', '', line)
            for line in self.header
            if not BOILERPLATE.match(line)
        ]

    @property
    def prologue(self):
        return tuple(line.text for line in self.resolution.prologue)

    @property
    def codes(self):
        return [text.partition(':')[0] for text in self.error.splitlines() or self.warnings]


class Probe(rfm.RegressionTest):
    valid_systems = valid_prog_environs = ['*']
    build_system = 'CustomBuild'
    sourcesdir = None
    executable = 'true'


@contextlib.contextmanager
def stock_reframe():
    with contextlib.ExitStack() as stack:
        for name in activation.WRAPPERS:
            wrapped = patches.original(name)
            patches.replace(name, getattr(wrapped, '__wrapped__', wrapped))
            stack.callback(patches.replace, name, wrapped)
        yield


def finding_ranges(outcome):
    """Find how far the job could be resized, as a run does at the end of a recorded job."""
    resolve = plugin_script.resolve_on_cluster

    def resolve_and_find(session, policy, job, backend, submits):
        what_if = plugin_script.what_if_of(session, job, backend)
        resolution = resolve(session, policy, job, backend, submits)
        if not resolution.refuses:
            finder = RangeFinder(what_if, resolution, None, KNOWN)
            outcome.ranges, outcome.own_request = finder.ranges(), finder.unadvised.asked
        outcome.resolution = resolution
        return resolution

    return mock.patch.object(plugin_script, 'resolve_on_cluster', resolve_and_find)


def site_of(
    scheduler='slurm', access=(), access_in_submit=False, templates=None, environment=None, **more
):
    partition = {
        'name': 'part',
        'scheduler': scheduler,
        'launcher': 'local',
        'environs': ['env'],
        'access': list(access),
        'sched_options': {'sched_access_in_submit': access_in_submit},
        'resources': [{'name': n, 'options': o} for n, o in (templates or {}).items()],
        **more,
    }
    return {
        'systems': [{'name': 'site', 'hostnames': ['.*'], 'partitions': [partition]}],
        'environments': [{'name': 'env', 'resources': environment or {}}],
    }


def script(
    extra_resources=None,
    test=None,
    job_options=(),
    cli=(),
    build=False,
    stock=False,
    policy=None,
    kills=None,
    clusters=None,
    find_ranges=False,
    **site,
):
    """`cli` holds job options as ReFrame hands them on from -J."""
    outcome = Outcome()
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.object(activation, 'session', session.Session()))
        reframe_envres.enable(policy)
        if clusters:
            activation.session.clusters = clusters
        reasons = [*map(Resource, Counter(kills).elements())]
        activation.session.lessons.kill_reasons = mock.Mock(get=lambda *_: reasons)
        config = reframe.core.config.load_config()
        config.update_config(site_of(**site), 'site.py')
        config.add_sticky_option('systems/prefix', folder)
        config.select_subconfig('site')
        context = runtime.RuntimeContext(config)
        stack.enter_context(mock.patch.object(runtime, '_runtime_context', context))
        logger = mock.Mock(warning=outcome.warnings.append)
        stack.enter_context(mock.patch.object(session, 'getlogger', lambda: logger))
        resolve = plugin_clusters.resolve

        def keep_resolution(job, *arguments):
            outcome.job, outcome.resolution = job, resolve(job, *arguments)
            return outcome.resolution

        stack.enter_context(mock.patch.object(plugin_clusters, 'resolve', keep_resolution))
        if find_ranges:
            stack.enter_context(finding_ranges(outcome))
        if stock:
            stack.enter_context(stock_reframe())

        probe = outcome.test = Probe()
        probe._rfm_dry_run = True
        probe.build_system.commands = ['true']
        probe.build_locally = not build
        probe.extra_resources = dict(extra_resources or {})
        for name, value in (test or {}).items():
            setattr(probe, name, value)
        partition = context.system.partitions[0]
        probe.setup(partition, partition.environs[0], sched_options=list(cli))
        job = probe.build_job if build else probe.job
        job.options = list(job_options)
        try:
            probe.compile() if build else probe.run()
        except ReframeError as error:
            outcome.error, outcome.skipped = str(error), isinstance(error, SkipTestError)
            return outcome
        text = outcome.text = Path(probe.stagedir, job.script_filename).read_text()
        outcome.header = list(itertools.takewhile(lambda x: x[:1] == '#', text.split('\n')[1:]))
        outcome.arguments = job.sched_access if site.get('access_in_submit') else []
    return outcome


def attributes(outcome):
    """Give the tasks, the tasks on a node, the CPUs of a task and the GPUs of a node."""
    assert not outcome.error, outcome.error
    test = outcome.test
    return test.num_tasks, test.num_tasks_per_node, test.num_cpus_per_task, test.num_gpus_per_node
