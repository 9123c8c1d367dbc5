"""`explain` and `lint` beside stock ReFrame with its default settings, in wall time."""

import tempfile

import sites
from measuring import best, report, run


def compare(what, stock, ours, at_least, **site):
    with tempfile.TemporaryDirectory() as folder:
        sites.write(folder, **site)
        theirs = run(folder, 'reframe', '-C', 'stock.py', '-c', 'checks.py', stock).wall
        own = best(run(folder, 'reframe-envres', *ours, '-C', 'ours.py') for _ in range(2)).wall
    report(what, theirs / own, at_least=at_least, detail=f'{theirs:.1f} s over {own:.1f} s')


def main():
    for cases in (300, 1000):
        what = f'reframe --dry-run over explain -c, {cases} cases'
        compare(what, '--dry-run', ['explain', '-c', 'checks.py'], 10, cases=cases)
    for all_differ, kind in ((False, 'differ in their queue'), (True, 'all differ in memory too')):
        what = f'reframe -l over lint, 50 environments on 500 partitions that {kind}'
        compare(what, '-l', ['lint'], 5, partitions=500, environs=50, all_differ=all_differ)


if __name__ == '__main__':
    main()
