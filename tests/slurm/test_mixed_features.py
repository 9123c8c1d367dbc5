"""Draw layouts, bindings and options in random layers, and see what a real Slurm makes of them.

A job's attributes, its header, its launcher, its grant and its masks have to agree, unless the
user is told before it is submitted. MIXED_JOBS sets the number of jobs, and MIXED_SEED the seed.
"""

import os
import random
import re
from collections import Counter

import pytest
from support.binding import NODE, cpus_in, tasks_in
from support.suites import plain, suite

JOBS_OF_A_RUN = 10
SEED = int(os.environ.get('MIXED_SEED', '0'))
RUNS = range(SEED, SEED + int(os.environ.get('MIXED_JOBS', '20')) // JOBS_OF_A_RUN)
NARROW = 'PartitionName=narrow Nodes=n2 MaxNodes=1'
# Another user's job holds a core or two of the first node for a while.
HOLDER = "sbatch -Q -w n1 -n1 -c{} -o /dev/null --wrap 'sleep 8'"

LAYOUT = {
    'task_per': ['thread', 'core', 'numa', 'socket', 'gpu', 'node'],
    'tasks': [2],
    'nodes': [1, 2],
    'share': ['25%', '50%', '3/4'],
    'gpus': [1, 2, 'all'],
    'cpus': [False],
}
CHANCES = {'task_per': 0.9, 'share': 0.6, 'nodes': 0.3, 'tasks': 0.15, 'gpus': 0.15, 'cpus': 0.05}
OPTIONS = [
    *('--cpus-per-task=2', '--cpus-per-task=4', '--cpus-per-task=50%', '--nodes=2', '--ntasks=2'),
    *('--ntasks=4', '--ntasks-per-node=2', '--ntasks-per-socket=1', '--gres=gpu:2'),
    *('--gpus-per-node=1', '--gres=gpu:2 --cpus-per-gpu=2', '--hint=nomultithread'),
    *(
        '--threads-per-core=1',
        '--exclusive',
        '--distribution=cyclic',
        '--ntasks-per-core=1',
        '--mem=1G',
    ),
]
ATTRIBUTES = {
    'num_tasks': [2, 4],
    'num_tasks_per_node': [1, 2],
    'num_tasks_per_socket': [1, 2],
    'num_cpus_per_task': [1, 2, 4],
    'num_gpus_per_node': [1, 2],
    'use_multithreading': [False, True],
    'exclusive_access': [True],
}
TYPED = [
    *(f'-S{name}={value}' for name in list(ATTRIBUTES)[::3] for value in ATTRIBUTES[name]),
    *('-Jlayout.nodes=2', '-Jlayout.share=50%', '-Jbinding.threads=2'),
]
# Under --warn-as-error, each job of which the user is warned fails with one of these.
TOLD = re.compile(
    r'(contradictory-shape|changed-from-stock|dropped-request|no-effect|cannot-run|never-fits): .*'
)


class Dice(random.Random):
    def perhaps(self, chance, choices):
        return [self.choice(choices)] if self.random() < chance else []

    def some(self, choices, chances):
        return {
            key: self.choice(values)
            for key, values in choices.items()
            if self.random() < (chances[key] if isinstance(chances, dict) else chances)
        }

    def options(self, chance):
        return [word for text in self.perhaps(chance, OPTIONS) for word in text.split()]

    def resources(self, chance, way=None):
        binding = self.some({'threads': ['cores', 'cpus', 1], 'gpus': [way == 'srun']}, 0.4)
        drawn = {'layout': self.some(LAYOUT, CHANCES), 'binding': binding}
        return {name: x for name, x in drawn.items() if x and self.random() < chance}


def draw_run(dice, site):
    """Configure the site and its tests, and give ReFrame's arguments."""
    rule = {'cluster': 'live', 'portable': True, 'node': {'numa_nodes': NODE['numa_nodes']}}
    rule['give_up'] = {'any': '60s'}  # Slurm queues a few headers that it never starts.
    rule |= {'defaults': dice.resources(0.3), 'options': dice.options(0.2)}
    rule |= dice.some({'first_fit': [['-p narrow', '-p main']]}, 0.3)
    quotas = dice.some({'quotas': [{'capacity': {'cpus': 32, 'gpus': 8}}]}, 0.4)
    site.configure(
        policy={'rules': [{k: x for k, x in rule.items() if x}], **quotas},
        access=dice.options(0.3),
        environment=dice.resources(0.15),
    )
    tests = {}
    for index in range(JOBS_OF_A_RUN):
        way = dice.choice(['srun', 'srun', *site.mpis])
        tests[f'T{index}'] = {
            'way': way,
            'extra_resources': dice.resources(0.9, way),
            'job_options': dice.options(0.35),
            'assigned': dice.some({'num_tasks': [2, 4], 'num_cpus_per_task': [2]}, 0.07),
            **dice.some(ATTRIBUTES, 0.1),
        }
    site.checks(suite('drawn', MPIS=site.mpis), plain('Drawn', **tests))
    site.before = HOLDER.format(dice.choice([2, 4]))
    return tests, [*dice.perhaps(0.25, TYPED), *(f'-J{x[2:]}' for x in dice.options(0.25))]


def granted(text):
    """Give the job's tasks, and for each node its CPUs and its number of GPUs."""
    nodes = {}
    for names, cpus, gres in re.findall(r' Nodes=(\S+) CPU_IDs=(\S+) .*GRES=(\S*)', text):
        gpus = re.search(r'gpu\S*?:(\d+)\(', gres)
        for number in cpus_in(names.strip('n[]')):
            nodes[f'n{number}'] = cpus_in(cpus), int(gpus[1]) if gpus else 0
    return int(re.search(r'NumTasks=(\d+)', text)[1]), nodes


def faults_of(run, name):
    """Name what disagrees in a job that has a layout, or whose tasks we have bound."""
    case, script, said = run.cases[name], run.file(name), run.file(name, 'launcher.txt')
    tasks, (count, nodes) = (
        tasks_in(run.file(name, 'tasks.txt')),
        granted(run.file(name, 'grant.txt')),
    )
    per_node, cpus, gpus = (
        case[f'num_{x}'] for x in ('tasks_per_node', 'cpus_per_task', 'gpus_per_node')
    )
    found = {}
    if case['has_layout']:
        is_exclusive = '--exclusive' in script
        found = {
            'launched tasks': len(tasks) != case['num_tasks'],
            'granted tasks': count not in (case['num_tasks'], len(nodes) * per_node),
            'nodes': len(nodes) != -(-case['num_tasks'] // per_node),
            'CPUs': sum(len(x) for x, _ in nodes.values()) < case['num_tasks'] * (cpus or 1),
            'GPUs': gpus and not is_exclusive and {x for _, x in nodes.values()} != {gpus},
            'tasks on a node': max(Counter(x.host for x in tasks).values(), default=0) > per_node,
        }
    if is_bound(script, said):
        if ' srun ' not in script:  # The sandbox has a cpuset only on the node of the script.
            first = re.search(r'BatchHost=(\w+)', run.file(name, 'grant.txt'))[1]
            tasks = [task for task in tasks if task.host == first]
        held = [(task.host, cpu) for task in tasks for cpu in task.cpus]
        threads = re.search(r' OMP_NUM_THREADS=(\d+)', script)
        found |= {
            'shared CPUs': len(set(held)) < len(held),
            "another job's CPUs": any(cpu not in nodes[host][0] for host, cpu in held),
            'too few CPUs': case['has_layout']
            and any(len(task.cpus) < (cpus or 1) for task in tasks),
            'threads': threads and any(task.threads != int(threads[1]) for task in tasks),
        }
    return [fault for fault, holds in found.items() if holds]


def is_bound(script, said):
    asks = re.search(r'envres-bind\S* .*(SLURM_CPU_BIND|BIND_TASKS)=', script)
    return bool(asks) and 'are not bound' not in said


def has_launched(run, name):
    if run.results[name] != 'pass':
        return False
    return bool(tasks_in(run.file(name, 'tasks.txt')))


@pytest.mark.parametrize('seed', RUNS)
def test_all_that_is_said_about_a_job_agrees(binding_site, slurm_prefix, seed):
    if '24.11' in str(slurm_prefix):
        pytest.skip('the oldest and the newest Slurm are enough')
    site, dice = binding_site, Dice(seed)
    tests, arguments = draw_run(dice, site)
    variables = {'ENVRES_BIND_DEBUG': '1', 'SANDBOX_CONF': NARROW}
    variables |= dice.some({'SANDBOX_CPUSET': ['no']}, 0.2)
    run = site.reframe('-r', '--warn-as-error', *arguments, **variables)
    assert (site.folder / 'report.json').exists(), run.output
    assert run.results.keys() == tests.keys(), run.output

    reasons = {name: TOLD.search(case['fail_reason'] or '') for name, case in run.cases.items()}
    told = {name: found[0] for name, found in reasons.items() if found}
    ran = [name for name in tests if has_launched(run, name)]
    wrong = {name: faults for name in ran if (faults := faults_of(run, name))}
    bound = [name for name in ran if is_bound(run.file(name), run.file(name, 'launcher.txt'))]
    failed = {x: run.cases[x] for x in tests if x not in (*told, *ran)}
    # The scheduler may refuse a header, and then says so at once. A job that starts has to work,
    # if it has asked for CPUs.
    wrong |= {
        name: ['its launcher fails']
        for name, case in failed.items()
        if case['has_layout'] and case['jobid'] and case['num_cpus_per_task']
    }
    scripts = {name: run.file(name) for name in wrong}
    if failed:
        unbound = ('-Jbinding.tasks=false', '-Jbinding.threads=@none', '-Jbinding.gpus=false')
        only = ('-n', '|'.join(f'^{name}$' for name in failed), '--stage=unbound')
        again = site.reframe('-r', *arguments, *unbound, *only, **variables)
        wrong |= {x: ['it runs unbound'] for x in failed if has_launched(again, x)}
    print(f'mixed: {len(ran)} ran, {len(bound)} bound, {len(told)} told, {len(failed)} failed')
    print(*(f'told: {text}' for text in told.values()), sep='\n')
    print(*(f'failed: {case["fail_reason"]}' for case in failed.values()), sep='\n')
    assert not wrong, '\n'.join(
        f'{name}: {faults} {tests[name]} {arguments}\n{scripts.get(name, "")}'
        for name, faults in wrong.items()
    )
