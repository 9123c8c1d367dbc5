"""What the benchmarks share."""


def report(what, ratio, at_most=None, at_least=None):
    verdict = ''
    if at_most or at_least:
        met = ratio <= at_most if at_most else ratio >= at_least
        target = f'at most {at_most}' if at_most else f'at least {at_least}'
        verdict = f' (target: {target}, {"met" if met else "MISSED"})'
    print(f'{what}: {ratio:.3f}{verdict}', flush=True)
