"""Load a site as the `reframe` command does."""

import copy
import os
import re
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from jsonschema import ValidationError
from reframe.core import config, runtime
from reframe.core import schedulers as reframe_schedulers
from reframe.core.backends import getlauncher
from reframe.core.exceptions import ConfigError, ReframeError
from reframe.core.logging import getlogger
from reframe.frontend import autodetect

from ... import SWITCH
from ...model.findings import CommandError, Fault, suggestion
from ...model.layers import Binding
from ...model.layout import Attributes, OwnAttributes
from ...model.selectors import Scope, Selector
from ...policy.document import PolicyError, Problem
from ...policy.loading import cluster_named, load_policy
from ...policy.rules import Policy, Rule, Settings
from ...resolve import with_shape
from ...schedulers import REGISTRY, scheduler_named
from .. import activation, features, patches
from ..backends import JobBackend, bindings_of, job_of
from ..clusters import lay_out_on_cluster, resolve_on_cluster, with_enforcement
from ..command_line import bindings_in, unmatched
from ..patches import Feature
from .frontend import CommandLine, describe, leave_no_trace
from .outcomes import Outcome, Stock
from .selection import describe_selection, leaves_tests_out


class BrokenSystem(CommandError):
    """ReFrame cannot use one system. The others may be sound."""

    def __init__(self, task: str, reason: str) -> None:
        super().__init__(f'ReFrame cannot {task}: {reason}')
        self.reason = reason  # In ReFrame's words.


@contextmanager
def _loading(system: str = '') -> Iterator[None]:
    try:
        yield
    except CommandError:
        raise
    except (Exception, SystemExit) as error:
        if system:
            raise BrokenSystem(f'load {system!r}', describe(error)) from None
        raise CommandError(f'cannot load the configuration: {describe(error)}') from None


def _take_out_invalid_systems(site: Any) -> dict[str, ConfigError]:
    """Set the invalid systems aside, because one of them fails the whole configuration."""
    with suppress(ConfigError):
        site.validate()
        return {}
    systems, invalid = site['systems'], {}
    *given, reframes_own = systems
    systems[:] = [reframes_own]
    site.validate()
    for system in given:
        systems.insert(-1, system)
        try:
            site.validate()
        except ConfigError as error:
            if not isinstance(system, dict) or not isinstance(system.get('name'), str):
                raise
            invalid[systems.pop(-2)['name']] = error
    return invalid


def _without_schema(error: ConfigError) -> str:
    cause = error.__cause__
    if not isinstance(cause, ValidationError):
        return str(error)
    place = '/'.join(map(str, list(cause.absolute_path)[2:]))
    return f'{place}: {cause.message}' if place else cause.message


def _on_cluster(name: str) -> Policy:
    """Give a policy that checks the jobs of all partitions against this cluster."""
    try:
        settings = Settings(cluster=cluster_named(name, Path()))
    except Fault as fault:
        raise CommandError(f'--cluster: {fault}') from None
    return Policy((Rule(Selector(), settings, '--cluster'),))


def _scope_of(partition: str, entry: Mapping[str, Any]) -> Scope:
    """A backend that the site has written itself may be for any scheduler."""
    backend = str(entry.get('scheduler', '')).lower()
    kinds = {scheduler_named(backend).name} if backend in REGISTRY else REGISTRY
    features = frozenset(entry.get('features', ()))
    return Scope(partition, '', features=features, schedulers=frozenset((backend, *kinds)))


class SitePartition:
    """One of ReFrame's partitions, with the job of a plain test of one task."""

    def __init__(self, partition: Any, entry: Mapping[str, Any], job_options: list[str]) -> None:
        self.name: str = partition.fullname
        self.backend = type(partition.scheduler)
        self.environs = {environ.name: environ for environ in partition.environs}
        # As they were declared, with any repeats.
        self.resources = [(r['name'], tuple(r['options'])) for r in entry.get('resources', ())]
        self._partition = partition
        # Another launcher may start a program, and has no say in the allocation.
        allocates = issubclass(partition.launcher_type, getlauncher('srunalloc'))
        launcher = partition.launcher_type if allocates else getlauncher('local')
        self._reframe_job = reframe_schedulers.Job.create(
            partition.scheduler,
            launcher(),
            'rfm_job',
            sched_access=partition.access,
            sched_options=job_options,
        )
        self._reframe_job.time_limit = partition.time_limit
        self.job = job_of(self._reframe_job, partition)._replace(is_stand_in=True)
        self.scope = self.job.scope
        self._from_cli = tuple(bindings_in(job_options, '', partition.resources))

    def bindings(self, environ: str) -> tuple[Binding, ...]:
        return bindings_of(self.environs[environ]) if environ else ()

    def plain_job(self, scope: Scope, policy: Policy, with_stock: bool = False) -> Outcome:
        bindings = self.bindings(scope.environ) + (self._from_cli if scope.phase == 'run' else ())
        scope = scope._replace(features=self.scope.features, schedulers=self.scope.schedulers)
        job = self.job._replace(scope=scope, bindings=bindings)
        try:
            backend, own = JobBackend(self._reframe_job), Attributes(job.num_tasks)
            session, own_attributes = activation.session, OwnAttributes(own, own)
            shape = lay_out_on_cluster(session, job, backend, own_attributes, policy)
            shape = None if shape and shape.too_large else shape  # A test would be skipped.
            job = with_enforcement(session, policy, with_shape(job, shape))
            resolution = resolve_on_cluster(session, policy, job, backend)
        except (Exception, SystemExit) as error:  # A run would meet the same error of the backend.
            message = f"ReFrame cannot write a job's header: {describe(error)}"
            return Outcome(job, None, (policy.finding('test-failed', self.name, message),))
        stock = Stock.of(job, self._partition, copy.copy(self._reframe_job)) if with_stock else None
        return Outcome(job, None, resolution.findings, resolution, stock)


class Site:
    """A site's configuration and policy, loaded by the same steps as in `reframe`'s main().

    ReFrame has one runtime in a process, and that is for one system. So a command enters each
    system in turn with `system`, and may use its partitions and its tests only inside that block.
    What ReFrame would log as a warning is kept in `warnings`. A mistake in the policy or in one
    system is kept too, so that `lint` can go on and report everything in one pass.
    """

    def __init__(
        self, arguments: Sequence[str], policy_file: str | None, cluster: str | None, acts: bool
    ) -> None:
        """`arguments` are options of `reframe`, and `acts` whether they came with its -r or -l."""
        sys.dont_write_bytecode = True
        os.environ.pop(SWITCH, None)
        self.session = session = activation.session
        self.warnings: list[str] = []
        self.policy_problems: list[Problem] = []
        session.command.policy_problems = self.policy_problems
        # ReFrame's logger is silent until it is given files to write.
        patches.write(
            getlogger(), patches.LOG_WARNING, lambda text, *_, **__: self.warnings.append(str(text))
        )
        if policy_file:
            session.command.has_own_policy = True
            try:
                loaded = load_policy(policy_file, if_empty=activation.warn_of_empty)
                session.policy = activation.as_switched(loaded)
            except PolicyError as error:
                if not os.path.isfile(policy_file):
                    raise CommandError(str(error.problems[0])) from None
                self.policy_problems += error.problems
        with _loading():
            features.require(Feature.HEADERS, Feature.COMMANDS)
            activation.activate(None, '', None)
            leave_no_trace()
            self._command_line = CommandLine(arguments)
            self.options = options = self._command_line.options
            self.files = config.find_config_files(options.config_path, options.config_files)
            self.config = config.load_config(*self.files)
            self._invalid = _take_out_invalid_systems(self.config)
            self.warnings += map(str, options.update_config(self.config))
            for pattern in options.prgenv:
                re.compile(pattern)
            if methods := options.autodetect_methods:
                self.config.set_autodetect_methods(methods.split(','))
        if not self.files:
            raise CommandError(
                'no configuration is given. Name one with -C, or in RFM_CONFIG_FILES.'
            )
        if cluster:
            session.policy = session.policy.followed_by(_on_cluster(cluster))
        self.policy = session.policy
        self.has_filters = leaves_tests_out(options)  # A system's mode may add more filters later.
        self.selection = describe_selection(options)
        self.has_tests = bool(
            acts
            or options.mode
            or options.restore_session is not None
            or leaves_tests_out(options, but_by_environ=True)
            or self.config.is_sticky_option('general/check_search_path')
        )
        systems = self.config['systems'][:-1]  # The last is ReFrame's own.
        self.all_systems = list(dict.fromkeys([*(s['name'] for s in systems), *self._invalid]))
        self.lacks_mode = self._has_found_mode = False
        self.has_invalid_systems = bool(self._invalid)
        entries = {
            f'{system["name"]}:{partition["name"]}': partition
            for system in reversed(systems)
            for partition in system['partitions']
        }
        # Each partition's settings, as the files give them.
        self.environ_names = {name: own.get('environs', []) for name, own in entries.items()}
        self.scopes = {name: _scope_of(name, own) for name, own in entries.items()}
        self.resource_names = {
            r['name'] for own in entries.values() for r in own.get('resources', ())
        }

    def chosen_systems(self, detect: bool) -> list[str]:
        """Give the systems to check, each as `system` or `system:partition`."""
        if name := self.options.system:
            known = [*self.all_systems, *self.environ_names, 'generic', 'generic:default']
            if name not in known and name.partition(':')[0] not in self._invalid:
                hint = suggestion(name, known) or f' The systems are {", ".join(self.all_systems)}.'
                raise CommandError(f'--system {name} is not in the configuration.{hint}')
            return [name]
        if detect:
            if found := self._system_of_host():
                return [found]
            self.warnings.append('no system matches this host, so all of them are shown')
        elif len(self.all_systems) > 1 and self.policy.asks_scheduler():
            with suppress(CommandError):  # A broken system must not hide the others' findings.
                self.session.command.out_of_reach = dict(
                    self._on_other_clusters(self._system_of_host())
                )
        return self.all_systems

    def _system_of_host(self) -> str:
        with _loading():
            self.config.select_subconfig(None, ignore_resolve_errors=True)
        found: str = self.config.subconfig_system
        return found if found in self.all_systems else ''

    def _on_other_clusters(self, own: str) -> Iterator[tuple[str, str]]:
        """Give the partitions for which the scheduler of the system `own` would wrongly answer."""
        why = (
            f'this host belongs to the system {own}, and its scheduler may not be that of the '
            'others. Name one system with --system.'
        )
        here = {name for name in self.scopes if name.partition(':')[0] == own}
        schedulers = {scheduler for name in here for scheduler in self.scopes[name].schedulers}
        for name, scope in self.scopes.items():
            if name not in here and not schedulers.isdisjoint(scope.schedulers):
                yield name, why

    @property
    def job_options(self) -> list[str]:
        """Give the options of -J in the form in which ReFrame hands them on."""

        def spell(option: str) -> str:
            name, _, value = option.partition('=')
            if option.startswith(('-', '#')):
                return option
            return f'-{name} {value}' if len(name) == 1 else f'--{name}={value}'

        return [spell(option) for option in self.options.job_options]

    def unmatched_classes(self, classes: Collection[str]) -> Iterator[tuple[str, str]]:
        """Give the classes that -J names and that no test has, each with a message."""
        return unmatched(self.job_options, classes, self.resource_names)

    @contextmanager
    def system(self, name: str) -> Iterator[list[SitePartition]]:
        """Enter ReFrame's own runtime for a system, with the node facts that a run would have."""
        with runtime.temp_runtime(None), ExitStack() as stack:
            with _loading(name):
                if error := self._invalid.get(name.partition(':')[0]):
                    raise ConfigError(_without_schema(error))
                self.config.select_subconfig(name, ignore_resolve_errors=True)
                stack.enter_context(self._in_mode(name))
                if self.has_tests:
                    self._start_for_tests(name)
                else:
                    self._start_for_plain_jobs()
                entries = self.config.get('systems/0/partitions')
                pairs = zip(runtime.runtime().system.partitions, entries, strict=True)
                partitions = [SitePartition(*pair, self.job_options) for pair in pairs]
            yield partitions

    @contextmanager
    def _in_mode(self, system: str) -> Iterator[None]:
        """A mode may be defined for some systems only."""
        given, name = self._command_line.options, self.options.mode
        mode = name and self.config.get(f'modes/@{name}')
        self.lacks_mode = bool(name and not mode)
        if self.lacks_mode:
            self.warnings.append(f'{system} has no mode {name!r}, so its tests are left out')
        if not mode:
            yield
            return
        settings: dict[str, object] = {}
        self.options, self._has_found_mode = self._command_line.in_mode(mode), True
        self.has_filters |= leaves_tests_out(self.options)
        self.options.update_config(SimpleNamespace(add_sticky_option=settings.__setitem__))
        self.options.update_config(self.config)
        try:
            yield
        finally:
            for setting in settings:
                self.config.remove_sticky_option(setting)
            self.options = given
            given.update_config(self.config)

    def require_mode(self) -> None:
        """Call this after all systems. It fails if none of them has the mode."""
        if self.options.mode and self.lacks_mode and not self._has_found_mode:
            raise CommandError(f'invalid mode: {self.options.mode!r}. Name one of the `modes`.')

    def _start_for_tests(self, system: str) -> None:
        try:
            runtime.init_runtime(self.config)
        except ConfigError as error:
            self.config.select_subconfig(system)
            if self.config.get('systems/0/modules_system') == 'nomod':
                raise
            self.warnings.append(f'going on without a modules system: {error}')
            self.config.add_sticky_option('systems/modules_system', 'nomod')
            runtime.init_runtime(self.config)
        self._read_topology()
        with suppress(ReframeError):
            runtime.loadenv(runtime.runtime().system.preload_environ)

    def _start_for_plain_jobs(self) -> None:
        """No plain job depends on a module, and this machine may have no modules system."""
        self.config.add_sticky_option('systems/modules_system', 'nomod')
        runtime.init_runtime(self.config)
        known = len(self.warnings)
        self._read_topology()
        del self.warnings[known:]  # These are about modules, on which no header depends.

    def _read_topology(self) -> None:
        """Read the nodes' facts from an earlier detection or from this machine.

        No job is submitted.
        """
        get = runtime.runtime().get_option

        def get_but_remote(option: str, *default: Any) -> Any:
            return option != 'general/0/remote_detect' and get(option, *default)

        with (
            suppress(ReframeError),
            patches.shadowed(runtime.runtime(), patches.GET_OPTION, get_but_remote),
        ):
            autodetect.detect_topology()

    @property
    def detects_remotely(self) -> bool:
        """Tell whether a run would submit a detection job on the system that is entered."""
        get = self.config.get
        return bool(get('general/0/remote_detect')) and not get('general/0/remote_install')
