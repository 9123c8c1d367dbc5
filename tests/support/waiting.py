"""Tests that ask for given options, for the runs in which some of them wait."""

import re

GIVE_UP = {'rules': [{'give_up': {'never_starts': '1s'}}]}


def asking(**options):
    """Each has its options apart by `;`, and runs until the file `go` exists if it is `Busy`."""
    return '\n'.join(
        f"""
class {name}(Base):
    prerun_cmds = {['until [ -e $GO ]; do sleep 0.5; done'] * name.startswith('Busy')}
    @run_before('run')
    def ask(self):
        self.env_vars = {{'GO': os.environ['HOME'] + '/go'}}
        self.job.options = {text.split(';')}
"""
        for name, text in options.items()
    )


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
    """The last line that says why this test's job waits."""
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


REMOTE_BUILD = """
@rfm.simple_test
class Build(rfm.CompileOnlyRegressionTest):
    valid_systems = valid_prog_environs = ['*']
    sourcesdir = None
    build_system = 'CustomBuild'
    build_locally = False
    @run_before('compile')
    def commands(self):
        self.build_system.commands = ['true']
"""
