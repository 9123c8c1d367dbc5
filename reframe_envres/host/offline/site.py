"""Load a site as the `reframe` command does."""

import functools
import json
import os
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from reframe.core import config
from reframe.core.backends import getscheduler
from reframe.core.exceptions import ReframeError

from ...diagnostics import Findings
from ...loading import load_policy
from ...policy.document import PolicyError, Problem
from ...policy.model import Policy
from ...policy.selectors import Scope
from ...tools.facts import Outcome, Partition, ToolError
from .. import activation, backends, seams, session
from . import jobs, shortcuts
from .frontend import Listener, describe, parse_arguments


@contextmanager
def _loading() -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise ToolError(f'cannot load the configuration: {describe(error)}') from None


class Site:
    def __init__(self, arguments: Sequence[str], policy_file: str | None) -> None:
        """`arguments` are options of `reframe`."""
        sys.dont_write_bytecode = True
        os.environ.pop(activation.SWITCH, None)
        current = session.current
        self.policy_problems: list[Problem] = []
        current.policy_problems = self.policy_problems
        self.listener = Listener()
        if policy_file:
            current.policy_is_final = True
            try:
                current.policy = load_policy(policy_file)
            except PolicyError as error:
                if not os.path.isfile(policy_file):
                    raise ToolError(str(error.problems[0])) from None
                self.policy_problems += error.problems
        with _loading():
            activation.require(seams.FOR_TOOLS)
            activation.activate(None, '', None)
            jobs.install()
            shortcuts.install()
            seams.replace(seams.LOGGER, self.listener)
            self.options = parse_arguments(arguments)
            self.files = config.find_config_files(
                self.options.config_path, self.options.config_files
            )
            self.config = config.load_config(*self.files)
            self.config.validate()
            self.options.update_config(self.config)
            if methods := self.options.autodetect_methods:
                self.config.set_autodetect_methods(methods.split(','))
        if not self.files:
            raise ToolError('no configuration is given. Name one with -C, or in RFM_CONFIG_FILES.')
        # The last system is ReFrame's own.
        self.all_systems = list(
            dict.fromkeys(entry['name'] for entry in self.config['systems'][:-1])
        )
        self.policy = current.policy
        self.enabling_files = current.enabling_files - {''}
        self._entries = {entry['name']: entry for entry in reversed(self.config['systems'])}
        self._targeted = {
            target
            for section in ('environments', 'general')
            for entry in self.config.get(section) or ()
            for target in entry.get('target_systems', ())
        }
        self._schedulers: dict[str, Any] = {}

    def chosen_systems(self, detect: bool) -> list[str]:
        """Each is `system` or `system:partition`."""
        if self.options.system:
            return [self.options.system]
        if detect:
            with _loading():
                self.config.select_subconfig(None, ignore_resolve_errors=True)
            if (found := self.config.subconfig_system) in self.all_systems:
                return [found]
            self.listener.warning('no system matches this host, so all of them are shown')
        return self.all_systems

    def names_in(self, system: str) -> list[tuple[str, list[str]]]:
        """Each partition's name and its environments' names, as the files give them."""
        return [
            (f'{system}:{p["name"]}', p.get('environs', []))
            for p in self._entries[system]['partitions']
        ]

    def select(self, system: str) -> None:
        with _loading():
            self.config.select_subconfig(system, ignore_resolve_errors=True)

    @functools.cached_property
    def job_options(self) -> list[str]:
        """-J, spelt as ReFrame hands it on."""

        def spell(option: str) -> str:
            name, _, value = option.partition('=')
            if option.startswith(('-', '#')):
                return option
            return f'-{name} {value}' if len(name) == 1 else f'--{name}={value}'

        return [spell(option) for option in self.options.job_options]

    def partitions(self, system: str) -> list[Partition]:
        """ReFrame copies the whole configuration for each partition, which takes long on a
        large site. That can matter only for a partition that some `target_systems` names."""
        self.select(system)
        name, common = self.config.get('systems/0/name'), self._environments()
        seams.replace(
            seams.RUNTIME, SimpleNamespace(get_option=self.config.get, site_config=self.config)
        )
        partitions = []
        for entry in self.config.get('systems/0/partitions'):
            full_name, environs = f'{name}:{entry["name"]}', common
            if full_name in self._targeted:
                self.select(full_name)
                environs = self._environments()
                self.select(system)
            with _loading():
                partitions.append(self._partition(full_name, entry, environs))
        return partitions

    def _environments(self) -> dict[str, Any]:
        """Each one's bindings, or None for one that -p leaves out."""
        patterns = self.config.get('general/0/valid_env_names') or ['.*']
        with _loading():
            return {
                entry['name']: entry.get('resources', {})
                if any(re.match(pattern, entry['name']) for pattern in patterns)
                else None
                for entry in self.config.get('environments') or []
            }

    def _partition(self, name: str, entry: dict[str, Any], environs: dict[str, Any]) -> Partition:
        wanted = entry.get('environs', [])
        if undefined := [environ for environ in wanted if environ not in environs]:
            raise ReframeError(f'the environment {undefined[0]!r} of {name} is not defined')
        backend = json.dumps(
            [name.partition(':')[0], entry['scheduler'], entry.get('sched_options')]
        )
        if backend not in self._schedulers:
            self._schedulers[backend] = getscheduler(entry['scheduler'])(part_name=entry['name'])
        return Partition(
            name,
            backend,
            backends.dialect_of(self._schedulers[backend]),
            tuple(entry.get('access', ())),
            tuple((r['name'], tuple(r.get('options', ()))) for r in entry.get('resources', ())),
            {environ: environs[environ] for environ in wanted if environs[environ] is not None},
            entry.get('time_limit'),
            entry.get('processor', {}).get('num_cpus'),
        )

    def plain_job(
        self, partition: Partition, environ: str, tags: Collection[str] = (), phase: str = 'run'
    ) -> Outcome:
        scheduler = self._schedulers[partition.backend]
        try:
            return jobs.plain_job(partition, environ, scheduler, self.job_options, tags, phase)
        except (Exception, SystemExit) as error:  # of the backend, as a run would meet it
            found = Findings(self.policy.levels)
            found.add(
                'test-failed',
                partition.name,
                f"ReFrame cannot write a job's header: {describe(error)}",
            )
            return Outcome(
                Scope(partition.name, environ, frozenset(tags), phase), None, tuple(found)
            )

    def drop_policy(self) -> None:
        self.policy = session.current.policy = Policy()

    def detects_remotely(self, system: str) -> bool:
        self.select(system)
        get = self.config.get
        return bool(get('general/0/remote_detect')) and not get('general/0/remote_install')
