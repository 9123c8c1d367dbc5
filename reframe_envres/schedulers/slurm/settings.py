"""Tell from `scontrol show config` how a Slurm measures memory, and whether it enforces it."""

import re
from collections.abc import Iterable, Mapping

from ...model.job import Enforcement
from ..status import AccountingMethod

Settings = Mapping[str, str]

_USUAL_INTERVAL = 30  # Slurm samples every so many seconds by default.


def read_settings(config: str) -> dict[str, str]:
    return {key: text.strip() for key, text in re.findall(r'^(\w+) += (.*)', config, re.MULTILINE)}


def _has_parameter(settings: Settings, name: str) -> bool:
    given = settings.get('JobAcctGatherParams', '').lower().split(',')
    return any(word.startswith(name.lower()) for word in given)


def _is_blind(settings: Settings) -> bool:
    return settings.get('JobAcctGatherType', '').endswith(('none', '(null)'))


def _tracks_memory(settings: Settings, partitions: Iterable[Settings] = ()) -> bool:
    """Where Slurm doesn't track memory it gives a job no limit, whatever the job asks for.

    A partition's own SelectTypeParameters replace the cluster's.
    """
    # scontrol leaves the parameters out if its SelectType has none. Slurm's default tracks memory.
    usual = settings.get('SelectTypeParameters', '' if 'SelectType' in settings else 'MEMORY')
    own = {partition.get('SelectTypeParameters', 'NONE') for partition in partitions} or {'NONE'}
    return all('MEMORY' in (usual if text == 'NONE' else text).upper() for text in own)


def kernel_may_enforce(settings: Settings) -> bool:
    """scontrol shows ConstrainRAMSpace only on a host that has a cgroup.conf."""
    has_cgroups = 'cgroup' in settings.get('TaskPlugin', '')
    limits_swap = settings.get('ConstrainSwapSpace') == 'yes'
    return has_cgroups and (settings.get('ConstrainRAMSpace') != 'no' or limits_swap)


def kills_on_samples(settings: Settings) -> bool:
    return _has_parameter(settings, 'OverMemoryKill') and not _is_blind(settings)


def enforcement_of(settings: Settings, partitions: Iterable[Settings] = ()) -> Enforcement | None:
    """Give the setting by which Slurm surely kills a job that is above its reservation.

    It has to hold in each of the `partitions`.
    """
    if not _tracks_memory(settings, partitions):
        return None
    if kills_on_samples(settings):
        return Enforcement('JobAcctGatherParams=OverMemoryKill')
    return _kernel_limit(settings)


def _kernel_limit(settings: Settings) -> Enforcement | None:
    if not kernel_may_enforce(settings) or 'ConstrainRAMSpace' not in settings:
        return None
    if settings['ConstrainRAMSpace'] != 'no':
        return Enforcement('ConstrainRAMSpace=yes', _share(settings, 'AllowedRAMSpace') or 1)
    # Slurm then holds a job's RAM to what it allows of RAM and swap together.
    return Enforcement('ConstrainSwapSpace=yes', 1 + _share(settings, 'AllowedSwapSpace'))


def _share(settings: Settings, name: str) -> float:
    percent = re.match('[0-9]{1,6}', settings.get(name, ''))
    return int(percent[0]) / 100 if percent else 0


def method_of(settings: Settings) -> AccountingMethod:
    kind = settings.get('JobAcctGatherType', '')
    frequency = re.match(r'(?:.*task=)?(\d+)', settings.get('JobAcctGatherFrequency', ''))
    enforcement = _kernel_limit(settings) if _tracks_memory(settings) else None
    method = AccountingMethod(
        'that may take in mapped files',
        may_overcount=not kind,
        interval=int(frequency[1]) if frequency else _USUAL_INTERVAL,
        shortfall=_shortfall(settings),
        # With cgroups, 22.05 counts no file in a RAM disk, and 26.05 only those of living steps.
        may_miss_shared=kind.endswith('cgroup') or _has_parameter(settings, 'NoShare'),
        may_miss_processes=settings.get('ProctrackType', '').endswith('pgid'),
        kernel_limit=enforcement.factor if enforcement else None,
    )
    if _is_blind(settings):
        caveat = 'Slurm has no JobAcctGatherType here'
        return method._replace(caveat=caveat, is_blind=True, may_overcount=True, interval=0)
    if kind.endswith('cgroup') and not _has_parameter(settings, 'no_file_cache'):
        caveat = 'jobacct_gather/cgroup may count the page cache'
        return method._replace(caveat=caveat, may_overcount=True, may_count_cache=True)
    if kind.endswith('linux') and not _has_parameter(settings, 'UsePss'):
        caveat = 'with no UsePss it counts a shared page once for each process'
        return method._replace(caveat=caveat, may_overcount=True)
    return method


def _shortfall(settings: Settings) -> str:
    if not settings:
        return "Slurm's settings could not be read, so we do not know what it counts"
    if kernel_may_enforce(settings):
        return (
            "the kernel also counts the spikes and RAM-disk files that Slurm's samples miss, and "
            "the job could not read the kernel's high-water mark"
        )
    if _has_parameter(settings, 'NoShare'):
        return "with NoShared, Slurm's figure leaves out shared memory"
    return ''


def submit_filters(settings: Settings) -> list[str]:
    keys = ('JobSubmitPlugins', 'CliFilterPlugins')
    return [f'{key}={settings[key]}' for key in keys if settings.get(key, '') not in ('', '(null)')]
