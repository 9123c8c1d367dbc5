"""Measure a large centre of 10,000 nodes and 200 QOS. Its scheduler's output is made up."""

import itertools
import json
import random
import tempfile
import time
from pathlib import Path

import sites
from measuring import report, run, side_by_side, use_one_core

from reframe_envres.schedulers import hosts, snapshot
from reframe_envres.schedulers.slurm.cluster import SlurmCluster, reading

NODES, KINDS, QOS, JOBS, PAIRS = 10_000, 20, 200, 3000, 3
CONFIG = """\
AccountingStorageEnforce = associations,limits,qos
AccountingStorageType = accounting_storage/slurmdbd
DefMemPerCPU = 512
SelectType = select/cons_tres
SelectTypeParameters = CR_CORE_MEMORY
SLURM_VERSION = 24.11.5
"""


def node(index):
    """The kinds take turns, so that their names fold badly."""
    kind = index % KINDS
    features = f'{("intel", "amd")[kind % 2]},rack{1 + kind % 3},kind{kind}'
    return (
        f'NodeName=nid{index:06} CPUTot={64 + 16 * kind} Sockets=2 ThreadsPerCore=2 '
        f'CoresPerSocket={16 + 4 * kind} RealMemory={128_000 + 32_000 * kind} State=IDLE '
        f'AvailableFeatures={features} Gres=gpu:a100:{2 + 2 * (kind % 2)},nvme:2 Partitions=queue0'
    )


def answers():
    names = [f'qos{index}' for index in range(QOS - 1)] + ['normal']
    limits = '|||1|1-00:00:00|cpu=8192,gres/gpu=256,node=64|||cpu=100000|cpu=16384||'
    return reading.Answers(
        CONFIG,
        f'PartitionName=queue0 Default=YES MaxTime=1-00:00:00 TotalNodes={NODES}',
        '\n'.join(map(node, range(NODES))),
        '',
        '',
        'UserName=me(1) DefAccount=a0',
        '\n'.join(name + limits for name in names),
        '\n'.join(f'a{index}||{",".join(names)}|normal|||||' for index in range(10)),
    )


def snapshot_text():
    cluster = SlurmCluster(*reading.read(answers(), 'me', []))
    return json.dumps(snapshot.document({'slurm': cluster}), indent=2)


def folding(count):
    """Give the seconds to fold and to expand names that have five numbers each, with many gaps."""
    places = itertools.product(range(1000, 1100), range(8), range(8), range(2), range(2))
    names = ['x{}c{}s{}b{}n{}'.format(*x) for x in random.Random(1).sample([*places], count)]
    started = time.process_time()
    assert set(hosts.expand(hosts.fold(names))) == set(names)
    return time.process_time() - started


def main():
    use_one_core()
    few, many = folding(1062), folding(10_624)
    report('10,624 irregular names over 1,062', many / few, at_most=15, detail=f'{many:.2f} s')
    started = time.process_time()
    text = snapshot_text()
    detail = f'read in {time.process_time() - started:.1f} s'
    report('the snapshot, in MB', len(text) / 1e6, at_most=1, detail=detail)

    def explain(arguments):
        with tempfile.TemporaryDirectory() as folder:
            sites.write(folder, cases=JOBS)
            Path(folder, 'centre.json').write_text(text)
            command = ('reframe-envres', 'explain', '-C', 'ours.py', '-c', 'checks.py', *arguments)
            return run(folder, *command)

    cpu, _, spread, _ = side_by_side(explain, ['--cluster=centre.json'], [], PAIRS)
    what = f'explain -c of {JOBS:,} jobs, CPU time with the snapshot over that without'
    report(what, cpu, at_most=1.1, detail=spread)


if __name__ == '__main__':
    main()
