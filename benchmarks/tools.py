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


def review(cases):
    with tempfile.TemporaryDirectory() as folder:
        sites.write(folder, cases=cases)
        explain = ('reframe-envres', 'explain', '-C', 'ours.py', '-c', 'checks.py')
        run(folder, *explain, '--write=headers.txt')
        plain, against = (
            best(run(folder, *explain, *more) for _ in range(2)).wall
            for more in ((), ('--against=headers.txt',))
        )
    what = f'explain --against over explain, {cases} cases'
    report(what, against / plain, at_most=1.2, detail=f'{against:.1f} s over {plain:.1f} s')


def main():
    review(1000)
    for cases in (300, 1000):
        what = f'reframe --dry-run over explain -c, {cases} cases'
        compare(what, '--dry-run', ['explain', '-c', 'checks.py'], 10, cases=cases)
    what = "the same, 300 cases, with ReFrame's log level at info"
    quiet = {'logging': [{'level': 'info'}]}
    compare(what, '--dry-run', ['explain', '-c', 'checks.py'], None, cases=300, **quiet)
    what = 'reframe -l over lint, 10 environments on 10 partitions'
    compare(what, '-l', ['lint'], None, partitions=10, environs=10)


if __name__ == '__main__':
    main()
