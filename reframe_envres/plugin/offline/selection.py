"""Choose among the test cases as the `reframe` command does, in its order."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from reframe.frontend import filters, reporting, testgenerators
from reframe.utility import osext

from ...model.findings import CommandError

Warn = Callable[[str], object]

_FILTERS = (
    *('cpu_only', 'exclude_names', 'exclude_tags', 'failed', 'filter_expr', 'gpu_only'),
    *('maintainers', 'names', 'tags'),
)


def leaves_tests_out(options: Any, but_by_environ: bool = False) -> bool:
    by_environ = options.prgenv != ['.*'] and not but_by_environ
    return by_environ or any(getattr(options, name) for name in _FILTERS)


def may_be_selected(class_name: str, options: Any) -> bool:
    """A class that makes no test has nothing but its name, so only -n can ask for it."""
    named = any(re.search(re.split('[ %@]', name)[0], class_name) for name in options.names)
    return named or not leaves_tests_out(options, but_by_environ=True)


def describe_selection(options: Any) -> str:
    """Name the options that leave cases out, in an order that is always the same."""
    given = {name: getattr(options, name) for name in ('system', 'mode', *_FILTERS)}
    given['prgenv'] = options.prgenv != ['.*'] and options.prgenv
    return ', '.join(
        f'{name} {" ".join(sorted(value)) if isinstance(value, list) else value}'
        for name, value in given.items()
        if value
    )


def restored_session(options: Any, config: Any) -> Any:
    if options.restore_session is None:
        if options.failed:
            raise CommandError('--failed needs --restore-session, whose report tells what failed.')
        return None
    default = osext.expandvars(config.get('general/0/report_file'))
    return reporting.restore_session(*(options.restore_session or default).split(','))


def _conditions(options: Any, session: Any, warn: Warn) -> Iterator[Callable[[Any], object]]:
    yield lambda case: not case.check.is_fixture()
    yield from map(filters.have_not_name, options.exclude_names)
    if options.names:
        yield filters.have_any_name(options.names)
    yield from map(filters.have_not_tag, options.exclude_tags)
    yield from map(filters.have_tag, options.tags)
    if given := options.filter_expr:
        yield filters.validates(given if isinstance(given, str) else given[-1])
    yield from map(filters.have_maintainer, options.maintainers)
    if options.gpu_only and options.cpu_only:
        raise CommandError('--gpu-only and --cpu-only exclude each other. Keep one.')
    if options.gpu_only:
        warn('--gpu-only is deprecated in ReFrame. Use -E num_gpus_per_node.')
        yield filters.have_gpu_only()
    if options.cpu_only:
        warn("--cpu-only is deprecated in ReFrame. Use -E 'not num_gpus_per_node'.")
        yield filters.have_cpu_only()
    if options.failed:
        yield (
            lambda case: (session.case(case) or {}).get('result') in ('fail', 'fail_deps', 'abort')
        )


def select(every: list[Any], options: Any, session: Any, warn: Warn) -> tuple[list[Any], list[Any]]:
    """Give the chosen cases, and all that they may depend on."""
    conditions = list(_conditions(options, session, warn))
    chosen = [case for case in every if all(holds(case) for holds in conditions)]
    if options.distribute:
        warn('--distribute needs the nodes, so each test is shown once, on none in particular.')
    if not options.parameterize:
        return chosen, every
    if wrong := [text for text in options.parameterize if '=' not in text]:
        raise CommandError(f'-P {wrong[0]} sets nothing. Write it as VAR=VALUE,VALUE.')
    comma = getattr(options, 'param_values_delim', ',')
    pairs = (text.split('=', 1) for text in options.parameterize)
    made = testgenerators.parameterize_tests(chosen, {name: v.split(comma) for name, v in pairs})
    return made, made
