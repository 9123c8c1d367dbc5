"""Build the schedulers that Debian doesn't package, once per machine."""

import fcntl
import hashlib
import os
import subprocess
from pathlib import Path

SOURCES = 'SCHEDULER_SOURCES'
# PBS's user must be able to read it, so it can't lie in root's home.
CACHE = Path(os.environ.get('SCHEDULER_BUILDS', '/var/cache/reframe-envres'))
ARCHIVES = {'slurm': 'slurm-26.05*.tar.*', 'pbs': 'openpbs-*.tar.*'}


def archive_of(scheduler):
    folder = os.environ.get(SOURCES)
    return max(Path(folder).resolve().glob(ARCHIVES[scheduler]), default=None) if folder else None


def what_is_missing(scheduler):
    if not archive_of(scheduler):
        return (
            f'needs a source archive: set {SOURCES} to a folder that holds {ARCHIVES[scheduler]}. '
            'docs/development/tests.md says where to get it'
        )
    return '' if os.geteuid() == 0 else 'needs root: run the tests with sudo -E, or in a container'


def prefix_of(scheduler):
    """Where it is installed. Test workers that come meanwhile wait for the first one's build."""
    archive = archive_of(scheduler)
    prefix = CACHE / f'{scheduler}-{hashlib.sha256(archive.read_bytes()).hexdigest()[:12]}'
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(f'{prefix}.lock', 'w') as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / 'built').exists():
            sandbox = Path(__file__).with_name(f'{scheduler}-sandbox')
            subprocess.run(['bash', sandbox, 'build', archive, prefix], check=True, umask=0o022)
            (prefix / 'built').touch()
    return prefix


if __name__ == '__main__':
    for name in ARCHIVES:
        print(f'{name}: {what_is_missing(name) or prefix_of(name)}', flush=True)
