"""Run `python tests/fuzzing/run.py TARGET SECONDS`. It needs `pip install atheris`."""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=['reframe_envres']):
    import targets

    for name in ('slurm', 'pbs', 'local'):
        targets.scheduler_named(name)

if __name__ == '__main__':
    target = getattr(targets, sys.argv[1])
    with tempfile.TemporaryDirectory() as corpus:
        for index, text in enumerate(targets.TARGETS[target]):
            Path(corpus, str(index)).write_text(text)
        flags = [
            f'-max_total_time={sys.argv[2]}',
            '-timeout=5',
            '-max_len=400',
            '-rss_limit_mb=1000',
        ]
        atheris.Setup(
            [sys.argv[0], corpus, *flags], lambda data: target(data.decode(errors='replace'))
        )
        atheris.Fuzz()
