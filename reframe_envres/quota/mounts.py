"""Tell from a folder's mount whether its locks would hold for one host only."""

import re
from contextlib import suppress
from pathlib import Path

_PRIVATE_OPTION = re.compile(
    r'(?:^|,)(localflocks?|noflock|nolock|nobrl|local_lock=(?:all|posix))(?:,|$)'
)
# These are shared between hosts, and keep byte-range locks in each host's own kernel.
# So does FUSE, unless the program behind the mount takes the locks over.
_PRIVATE_TYPE = re.compile(r'afs|vboxsf|virtiofs|fuse(?:\..*)?')
_FUSE_WITH_GLOBAL_LOCKS = ('fuse.ceph', 'fuse.ceph-fuse', 'fuse.glusterfs', 'fuse.juicefs')
_FUSE_OF_ONE_HOST = ('fuse.fuse-overlayfs',)  # No other host sees a container's own files.
_BEEGFS_SETTING = 'tuneUseGlobalFileLocks'
_BEEGFS_CLIENTS = Path('/proc/fs/beegfs')
_BEEGFS_CONFIG = '/etc/beegfs/beegfs-client.conf'


def why_locks_are_private(path: Path) -> str:
    """Give the cause and its fix, to follow the folder's name in a sentence, or else nothing."""
    import psutil  # Most runs never need it.

    real = path.resolve()
    mounts = [m for m in psutil.disk_partitions(all=True) if real.is_relative_to(m.mountpoint)]
    mount = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    if not mount:
        return ''
    effect = 'so other hosts would not see our locks. Choose another file system'
    if option := _PRIVATE_OPTION.search(mount.opts):
        return f'is mounted with {option[1]}, {effect}, or mount it without that option.'
    is_known_to_work = mount.fstype in _FUSE_WITH_GLOBAL_LOCKS + _FUSE_OF_ONE_HOST
    if _PRIVATE_TYPE.fullmatch(mount.fstype) and not is_known_to_work:
        return f'is on {mount.fstype}, {effect}, such as NFS.'
    if mount.fstype.startswith('beegfs') and not _has_global_locks(mount.opts):
        return (
            f'is on BeeGFS without {_BEEGFS_SETTING}, {effect}, or set {_BEEGFS_SETTING} = true '
            'in beegfs-client.conf on every host, and mount it again.'
        )
    return ''


def _has_global_locks(options: str) -> bool:
    """The settings of the running client count, and else the file that it was mounted with."""
    named = re.search(r'(?:^|,)cfgFile=([^,]+)', options)
    file = Path(named[1] if named else _BEEGFS_CONFIG)
    running = [_settings(config) for config in _BEEGFS_CLIENTS.glob('*/config')]
    own = [settings for settings in running if settings.get('cfgFile') == str(file)]
    values = (settings.get(_BEEGFS_SETTING, '') for settings in own or [_settings(file)])
    return all(value.lower() in ('1', 'true', 'yes', 'y', 'on') for value in values)


def _settings(file: Path) -> dict[str, str]:
    with suppress(OSError):
        text = file.read_text(errors='replace')
        return dict(re.findall(r'^[ \t]*(\w+)[ \t]*=[ \t]*(\S*)', text, re.MULTILINE))
    return {}
