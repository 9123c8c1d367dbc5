"""Find the schedulers that the tests run on. Newer Slurms come from Debian's newer suites."""

import fcntl
import os
import shutil
import subprocess
from pathlib import Path

UNPACK = Path(__file__).with_name('slurm-unpack')
CACHE = Path(os.environ.get('UNPACKED_SLURMS', '/var/cache/reframe-envres'))
OPENPBS = Path(os.environ.get('OPENPBS') or '/opt/pbs').absolute()
# Where to look for each release. One that has left sid stays in testing for a while.
SUITES = {'24.11': ('trixie',), '26.05': ('sid', 'forky')}
_HAS_ANOTHER_RELEASE = 3  # This is an exit status of slurm-unpack.


class NotUnpacked(Exception):
    pass


class LeftDebian(NotUnpacked):
    pass


def has_openpbs():
    return (OPENPBS / 'sbin' / 'pbs_mom').exists()


def version_of(slurmd):
    """Give a version such as 26.05.3, or '' if there is no such program or it doesn't run."""
    if not shutil.which(slurmd):
        return ''
    done = subprocess.run([slurmd, '-V'], capture_output=True, text=True)
    return done.stdout.split()[-1] if done.returncode == 0 else ''


def installed_version():
    return version_of(shutil.which('slurmd') or '/usr/sbin/slurmd')


def prefix_of(release):
    return CACHE.absolute() / f'slurm-{release}'


def unpacked_version(release):
    version = version_of(prefix_of(release) / 'sbin' / 'slurmd')
    return version if version.startswith(f'{release}.') else ''


def unpacked(release):
    """Give its prefix. Test workers that come meanwhile wait until the first has unpacked it."""
    prefix = prefix_of(release)
    if unpacked_version(release):
        return prefix
    if not shutil.which('patchelf'):
        raise NotUnpacked(f'needs patchelf, to unpack Slurm {release}')
    try:
        CACHE.mkdir(parents=True, exist_ok=True)
        with open(f'{prefix}.lock', 'w') as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not unpacked_version(release):
                _unpack(release, prefix)
    except PermissionError:
        raise NotUnpacked(f'cannot write to {CACHE}: set UNPACKED_SLURMS to a folder') from None
    return prefix


def _unpack(release, prefix):
    others = []
    for suite in SUITES[release]:
        shutil.rmtree(prefix, ignore_errors=True)
        command = ['bash', UNPACK, suite, prefix, release]
        done = subprocess.run(command, capture_output=True, text=True, umask=0o022)
        if done.returncode == 0:
            return
        if done.returncode != _HAS_ANOTHER_RELEASE:
            raise NotUnpacked(f"cannot unpack Slurm from Debian's {suite}: {done.stderr.strip()}")
        others.append(done.stdout.strip())
    raise LeftDebian(
        f'Debian no longer has Slurm {release}: {", and ".join(others)}. '
        'Name a release that it has in SUITES of tests/support/releases.py'
    )


def summary():
    yield f'Slurm, installed: {installed_version() or "none"}'
    for release in SUITES:
        yield f'Slurm {release}: {unpacked_version(release) or "not unpacked, so not tested"}'
    if has_openpbs():
        yield f'OpenPBS: {OPENPBS}'
    else:
        yield f'OpenPBS: none at {OPENPBS}, so its tests were skipped'


if __name__ == '__main__':
    for name in SUITES:
        try:
            unpacked(name)
        except LeftDebian as reason:
            print(reason)
        except NotUnpacked as reason:
            raise SystemExit(reason) from None
    print(*summary(), sep='\n')
