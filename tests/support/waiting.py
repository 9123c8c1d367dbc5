"""Follow a run in which some jobs wait."""

import re

GIVE_UP = {'rules': [{'give_up': {'never_starts': '1s'}}]}


def read_until(process, words, count):
    """The output of a run that goes on, up to where `words` have come that often."""
    output = ''
    while output.count(words) < count:
        line = process.stdout.readline()
        assert line, output
        output += line
    return output


def finish_after(site, process, words, count):
    """Let the busy jobs end once the run has said that."""
    try:
        early = read_until(process, words, count)
    finally:
        (site.folder / 'go').touch()
    early += process.stdout.read()
    run = site.finish(process)
    run.output = early
    return run


def line_about(output, test):
    """Give the last line that says why this test's job waits."""
    return re.findall(rf'\[ PENDING  \] {test} on .*', output)[-1]


def assert_ends_on_sigterm(site, process):
    process.terminate()
    assert site.finish(process, timeout=60).status != 0


def assert_never_start(run, **limits):
    for name, limit in limits.items():
        reason = run.cases[name]['fail_reason']
        assert f'never-starts: {name} on' in reason
        assert limit in reason
    assert {name for name, result in run.results.items() if result != 'pass'} == set(limits)
    assert 'WARNING' not in run.output
