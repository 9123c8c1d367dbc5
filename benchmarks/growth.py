"""Check that no command grows faster than its input, which is made ten times as large.

Each figure is CPU time, less that of the same command on an input of one. Otherwise the time to
start would hide much of the growth.
"""

import json
import tempfile
from pathlib import Path

import sites
from measuring import best, report, run

RECORD = Path(__file__).parents[1] / 'tests' / 'records' / 'v2-morning-2.json'
DAY = 24 * 3600
SITE = ('-C', 'ours.py')
TESTS = (*SITE, '-c', 'checks.py')


def partitions(folder, count):
    sites.write(folder, partitions=count, environs=10)


def environments(folder, count):
    sites.write(folder, partitions=10, environs=count)


def classes(folder, count):
    """Each has a fixture and several mistakes, and all are in one file."""
    sites.write(folder)
    head, *rest = (sites.CHECKS / 'untidy.py').read_text().partition('\nclass ')
    copies = (''.join(rest).replace('0000', f'{index:04}') for index in range(count))
    (folder / 'checks.py').write_text(head + '\n'.join(copies))


def classes_and_rules(folder, count):
    """Each class also has a rule, which goes by its name, a pattern or its tag."""
    classes(folder, count)
    selectors = ('tests: Solver{:04}', 'tests: Solver{:04}*', 'tags: team{:04}')
    rules = ''.join(
        f'  - {{{selectors[index % 3].format(index)}, limits: {{time: {300 + index}m}}}}\n'
        for index in range(count)
    )
    (folder / 'envres.yaml').write_text(sites.POLICY.replace('quotas:', f'{rules}quotas:'))


def records(folder, nights, copies):
    """Repeat the jobs of a real record under other names, and the whole record on other days."""
    (folder / 'records').mkdir()
    for night in range(nights):

        def later(text, night=night):
            is_a_time = 1.7e9 < float(text) < 1.9e9
            return json.loads(text) + (night * DAY if is_a_time else 0)

        record = json.loads(RECORD.read_text(), parse_float=later, parse_int=later)
        for part in ('jobs', 'not_passed'):
            record[part] = [
                {**job, 'test': f'{job["test"]} %copy={copy}'}
                for copy in range(copies)
                for job in record[part]
            ]
        (folder / 'records' / f'{night:04}.json').write_text(json.dumps(record))


def tests_in_records(folder, count):
    records(folder, nights=3, copies=count)


def nights(folder, count):
    records(folder, nights=count, copies=3)


OF_A_SITE = [('lint', *SITE), ('explain', *SITE, '--write=headers.txt')]
OF_TESTS = [('lint', *TESTS), ('explain', *TESTS, '--write=headers.txt')]
OF_RECORDS = [('report', 'records', '-o', 'page.html'), ('suggest', 'records', '-o', 'sizes.yaml')]
INPUTS = [
    (partitions, 20, OF_A_SITE),
    (environments, 20, OF_A_SITE),
    (classes, 100, OF_TESTS),
    (classes_and_rules, 100, OF_TESTS),
    (tests_in_records, 40, OF_RECORDS),
    (nights, 30, OF_RECORDS),
]


def seconds(write, count, command):
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), count)
        # With 1, a command says that it has found the mistakes.
        costs = (run(folder, 'reframe-envres', *command, statuses=(0, 1)) for _ in range(2))
        return best(costs).cpu


def measure(write, count, command):
    start, small, large = (seconds(write, 1 + x, command) for x in (0, count, 10 * count))
    what = f'{command[0]}, ten times the {write.__name__.replace("_", " ")}'
    detail = f'{large - start:.2f} s over {small - start:.2f} s'
    report(what, (large - start) / (small - start), at_most=12, detail=detail)


def main():
    for write, count, commands in INPUTS:
        for command in commands:
            measure(write, count, command)


if __name__ == '__main__':
    main()
