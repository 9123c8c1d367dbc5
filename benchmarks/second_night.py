"""Measure how long a suite takes on a real, private Slurm with the advice of its first run."""

from pathlib import Path

from measuring import RUN, report, run
from on_slurm import private_slurm, site

POLICY = {
    'include': 'sizes.yaml',
    'rules': [{'portable': True}],
    'record': {'path': 'runs/run.json', 'sample_every': '1s'},
}


def nights(backend):
    """Give the seconds of the first run and of the second."""
    partition = {'scheduler': backend, 'launcher': 'srun', 'max_jobs': 100}
    with site('oversized', POLICY, log_level=None, **partition) as folder:
        Path(folder, 'sizes.yaml').write_text('rules: []')
        for _ in range(2):
            yield run(folder, *RUN).wall
            run(folder, 'reframe-envres', 'suggest', 'runs', '-o', 'sizes.yaml')


def main():
    for backend, accounting in (('slurm', True), ('squeue', False)):
        with private_slurm(accounting):
            first, second = nights(backend)
        what = f'the second night over the first, {"with" if accounting else "without"} accounting'
        report(what, second / first, at_most=0.5, detail=f'{second:.0f} s over {first:.0f} s')


if __name__ == '__main__':
    main()
