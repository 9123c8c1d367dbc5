"""List the code of every finding, with what it means and how it is treated.

`reframe-envres code` and the manual's page of codes both show the text of this table.
"""

from enum import Enum, auto
from typing import NamedTuple


class Level(Enum):
    ERROR = 'error'
    SKIP = 'skip'
    WARNING = 'warning'
    NOTE = 'note'  # Only `lint` and `explain` show a note.
    IGNORE = 'ignore'


class Told(Enum):
    """How often a run prints a warning that has the same code and subject."""

    ONCE = auto()
    FOR_EACH_PARTITION = auto()
    FOR_EACH_MESSAGE = auto()  # The warning is about one request, so another request is news.
    FOR_EACH_CASE = auto()


class Grouped(Enum):
    """This says which of the findings with the same code and subject `lint` shows as one."""

    BY_SUBJECT = auto()  # Real sites have hundreds of these, so they all become one.
    BY_LINE = auto()  # One line may go wrong with many amounts, as for a test's parameters.
    BY_MESSAGE = auto()


class Code(NamedTuple):
    level: Level  # A policy's `diagnostics` may change this.
    meaning: str
    fix: str
    # A policy may write `code:NAME`, where NAME is the `subject` of a finding. This says what that
    # is. It is empty where a NAME would narrow nothing down.
    name_is: str = ''
    names: tuple[str, ...] = ()  # If these are given, a policy with any other NAME is wrong.
    can_lower: bool = True
    can_skip: bool = False  # The finding is about a job that has not run, so a policy may skip it.
    can_accept: bool = True  # A baseline may accept it. Otherwise `lint` has checked too little.
    told: Told = Told.FOR_EACH_PARTITION
    grouped: Grouped = Grouped.BY_MESSAGE

    def narrowed(self, code: str) -> str:
        """Say how a policy sets the level of only some of the code's findings."""
        return self.name_is and f'In `{code}:NAME`, NAME is {self.name_is}.'

    @property
    def other_levels(self) -> str:
        """Say what a policy may make of the level."""
        if not self.can_lower:
            return 'A policy cannot lower it.'
        skip = ', skip' if self.can_skip else ''
        return f'A policy can set it to error{skip}, warning or ignore.'


CAN_BE_LESS = ('nodes', 'cpus', 'gpus', 'memory', 'time', 'exclusive')
_RESOURCE = 'a resource, such as `memory`'
_OPTION = 'an option, such as `--time`, or `-l walltime` on PBS'
_RESOURCE_OR_OPTION = 'a resource, such as `memory`, or an option, such as `--gres`'
_TEST = "the test's class"
_POOL = "the pool's name, or `(no pool)`"
_LIMIT = 'a key of `limits`, such as `time`'
_SCHEDULER = '`slurm` or `pbs`'
_VARIABLE = "the variable's name"

CODES = {
    'advice-lapsed': Code(
        Level.NOTE,
        "The job gets its own request, and not the one that `suggest` advised. The test's request "
        'has changed, a rule has `resize: false`, or the advice would be refused.',
        'You need to do nothing. The next `suggest` brings the file up to date.',
        grouped=Grouped.BY_SUBJECT,
    ),
    'advice-too-tight': Code(
        Level.WARNING,
        'A job was killed at the request that `suggest` advised, and its test then passed with its '
        'own request.',
        'Run `suggest` on the record of that run.',
        name_is=_TEST,
        told=Told.FOR_EACH_CASE,
    ),
    'broken-system': Code(
        Level.ERROR,
        '`lint` or `explain` found a system that ReFrame cannot load, or whose tests it cannot '
        'order.',
        'Correct the system, or remove it.',
        name_is="the system's name",
    ),
    'broken-template': Code(
        Level.ERROR,
        'The template of a resource cannot be read.',
        'Write a placeholder as `{name}` or `<name>`, and double a literal brace.',
        name_is=_RESOURCE,
        can_skip=True,
    ),
    'cannot-merge': Code(
        Level.ERROR,
        'The scheduler has no syntax for what the layers ask for together.',
        'Ask for it in one layer. The message names the parts.',
        name_is=_OPTION,
        can_skip=True,
    ),
    'cannot-run': Code(
        Level.ERROR,
        "The cluster can never run the job, or the node cannot give the job's task layout. Each "
        'reason is reported separately.',
        'Lower the request, or use the partition that the message names.',
        name_is='what the job lacks, such as `time`, `memory`, `cpus`, `gpus`, `gres`, `nodes`, '
        '`partition`, `queue`, `account` or `qos`',
        can_skip=True,
        grouped=Grouped.BY_LINE,
    ),
    'changed-from-stock': Code(
        Level.WARNING,
        'ReFrame without the plugin would have submitted this job with another value. In `lint`, '
        'this is only a note where a default in `access` is replaced.',
        'You need to do nothing if the new value is what you meant.',
        name_is=_RESOURCE_OR_OPTION,
        grouped=Grouped.BY_SUBJECT,
    ),
    'clamped': Code(
        Level.WARNING,
        'A request was lowered to a limit of the policy, or a flexible test got fewer nodes.',
        'You need to do nothing if the job can run with the smaller request.',
        name_is=_LIMIT,
        told=Told.FOR_EACH_MESSAGE,
        grouped=Grouped.BY_LINE,
    ),
    'clock-as-number': Code(
        Level.ERROR,
        '`lint` found a clock time without quotes in a YAML site file. YAML reads `12:00:00` as '
        '43200, and Slurm reads that as 30 days.',
        'Put quotes around the time.',
        name_is='the time as it is written, such as `12:00:00`',
    ),
    'cluster-not-read': Code(
        Level.WARNING,
        'The scheduler does not answer, hides something, or may be that of another system. Jobs '
        'go ahead without those facts.',
        'Follow the message, or use a snapshot.',
        name_is="`slurm` or `pbs`, or `--test-only` for `lint`'s trial with `sbatch`",
        told=Told.ONCE,
        grouped=Grouped.BY_SUBJECT,
    ),
    'contradictory-shape': Code(
        Level.WARNING,
        'The tasks, nodes and GPUs of a job do not fit each other, so the scheduler will refuse '
        'the job or change its size. A job gets this too if it asks for several nodes while its '
        'test has one task, or if an option cannot be made to agree with its layout.',
        'Change one of the options that the message names, or give the test a task layout.',
        name_is='`layout`, or an option such as `--nodes` or `-l select`',
        told=Told.FOR_EACH_MESSAGE,
    ),
    'control-character': Code(
        Level.ERROR,
        'A value or an option has a newline or another control character. A newline at its end is '
        'allowed, and so is a further directive after an option.',
        'Remove the character.',
        can_lower=False,
    ),
    'deadline-missed': Code(
        Level.WARNING,
        'Slurm removed the job, because it could no longer end before its `--deadline`. If the '
        'test fails, the failure says so.',
        'Give the job a later deadline, or a shorter time limit.',
        name_is=_TEST,
    ),
    'dropped-request': Code(
        Level.WARNING,
        'A part of the request cannot be written for this scheduler, and is left out.',
        'Follow the message.',
        name_is='what is left out, such as a resource, an option or `exclusive_access`',
    ),
    'duplicate-template': Code(
        Level.ERROR,
        '`lint` found a partition that declares a resource twice. ReFrame keeps the last one.',
        'Remove one of them.',
        name_is=_RESOURCE,
    ),
    'empty-value': Code(
        Level.WARNING,
        'An option that needs a value is empty.',
        'Give it a value, or set the value to `None` to leave the line out.',
        name_is=_OPTION,
    ),
    'foreign-option': Code(
        Level.WARNING,
        'An option or a line belongs to another scheduler, such as `-l h_vmem=8G` in a Slurm job.',
        'Set it through a resource, or give its rule the selector `schedulers`.',
        name_is='the option, or the start of the line, such as `#PBS`',
    ),
    'got-less': Code(
        Level.WARNING,
        'The scheduler gave a job less than its header asks for. A submit filter or a hook of the '
        'cluster usually does that. As an error, it fails the test after its hooks have run.',
        "Ask the cluster's administrators why, or ask for what the cluster gives.",
        name_is='one of ' + ', '.join(f'`{name}`' for name in CAN_BE_LESS),
        names=CAN_BE_LESS,
        told=Told.ONCE,
    ),
    'grown-on-retry': Code(
        Level.WARNING,
        'A retry asks for more memory or time than the attempt that was killed.',
        'Raise the request in the test, or in the override.',
        name_is='`memory` or `time`',
        told=Told.FOR_EACH_CASE,
    ),
    'inherited-variable': Code(
        Level.WARNING,
        'ReFrame itself runs in a Slurm job, whose `SLURM_MEM_PER_*` variable contradicts this '
        "job's memory option. That makes `srun` fail. If the option comes from the policy, the "
        'job script unsets the variable.',
        'Unset the variable before you start ReFrame.',
        name_is=_VARIABLE,
        told=Told.ONCE,
    ),
    'invalid-option': Code(
        Level.ERROR,
        'The scheduler cannot read the option.',
        'Close the quote, or put quotes around the value.',
        name_is='the option as it is written, or its layer, such as `job.options`',
        can_skip=True,
    ),
    'invalid-policy': Code(
        Level.ERROR,
        'The policy is wrong, so no test runs.',
        'Follow the message. It has the file, the line, the key and the fix.',
        can_lower=False,
        can_accept=False,
    ),
    'invalid-value': Code(
        Level.ERROR,
        'A value is not the size, duration, count or constraint that its option takes.',
        'Correct the value.',
        name_is=_RESOURCE_OR_OPTION,
        can_skip=True,
    ),
    'layer-conflict': Code(
        Level.NOTE,
        '`lint` found that one layer replaces the value of another. This is a warning if `access` '
        'contradicts itself.',
        'You need to do nothing if that is what you meant.',
        name_is=_OPTION,
        grouped=Grouped.BY_SUBJECT,
    ),
    'lost-binding': Code(
        Level.WARNING,
        "`-S extra_resources` removes one of a test's resource values, or a hook of the test "
        'undoes it.',
        'Use `-J resource.key=value`, which sets only that value.',
        name_is=_TEST,
    ),
    'lowered-by-access': Code(
        Level.WARNING,
        "The partition's `access` gives a job less time, or fewer tasks or CPUs, than its test "
        'asks for.',
        'Move that option to the `defaults` or `options` of the policy.',
        name_is=_OPTION,
    ),
    'lowered-by-template': Code(
        Level.WARNING,
        'The fixed text of a template gives a job less time, or fewer tasks or CPUs, than its '
        'test asks for.',
        "Take that text out of the template, or move it to the policy's `defaults` or `options`.",
        name_is=_OPTION,
    ),
    'matches-nothing': Code(
        Level.WARNING,
        '`-J` names a test class that does not exist, or `lint` found a rule or a pool that no '
        'job can match.',
        'Correct the name or the selectors, or move the pool up in the list.',
        name_is='the class, the pool, or the rule, such as `envres.yaml, rule 2`',
    ),
    'max-below-size': Code(
        Level.ERROR,
        '`memory.max` is below the memory that the job reserves.',
        'Raise `max`, or reserve less.',
        can_skip=True,
    ),
    'max-ignored': Code(
        Level.WARNING,
        '`memory.max` has no effect. Either `memory_oversubscription` is off, or the scheduler '
        'kills the job at a reservation that the plugin cannot raise.',
        'Follow the message, or remove `max`.',
        name_is=_RESOURCE,
        grouped=Grouped.BY_LINE,
    ),
    'max-reserved': Code(
        Level.WARNING,
        'The scheduler kills a job that uses more memory than it has reserved, so each job '
        'reserves its `memory.max`.',
        'Take `memory_oversubscription` out of the policy, or set this code to `ignore`.',
        told=Told.ONCE,
        grouped=Grouped.BY_SUBJECT,
    ),
    'misspelt-option': Code(
        Level.WARNING,
        '`lint` found an option that the scheduler does not have, but that is much like one that '
        'it has.',
        'Correct the option. If it belongs to a SPANK plugin, set this code to `ignore`.',
        name_is='the option as it is written',
    ),
    'multiplied-request': Code(
        Level.ERROR,
        'On PBS, an amount that is meant for the job or for a node would be given to every task.',
        'Set `num_tasks_per_node` in the test.',
        name_is='a resource, or a key of `select` such as `mem`',
        can_skip=True,
        grouped=Grouped.BY_LINE,
    ),
    'never-fits': Code(
        Level.ERROR,
        'The job needs more than its pool or the whole quota ever allows.',
        'Lower the request, or raise the quota.',
        name_is=_POOL,
        can_skip=True,
        grouped=Grouped.BY_LINE,
    ),
    'never-starts': Code(
        Level.ERROR,
        '`give_up.never_starts` has cancelled a job that cannot start, or has ended the wait for '
        'a job that the scheduler no longer has.',
        'Lower the request, or use another partition. The message says what the job lacked.',
        name_is='what the job lacks, as for `cannot-run`, or `lost` for a job that the '
        'scheduler no longer has',
        can_skip=True,
    ),
    'no-effect': Code(
        Level.WARNING,
        'The policy file is empty, `give_up` is set for a scheduler that the plugin cannot ask, '
        'or a job cannot get the `binding` that it asks for. '
        '`lint` also reports any other setting that changes nothing.',
        'Follow the message.',
        name_is='`give_up` or `binding`. In `lint`, it may also be a pool, or a resource',
    ),
    'no-tests': Code(
        Level.ERROR,
        '`lint` or `explain` found no test that is both selected and valid.',
        'Check `-c`, `-R` and the options that select tests.',
        can_accept=False,
    ),
    'nodes-bounded': Code(
        Level.WARNING,
        'A job could take more nodes than its pool may ever have, so it gets fewer.',
        'Set `num_tasks_per_node` in the test, or raise the quota.',
        name_is=_POOL,
    ),
    'nodes-unavailable': Code(
        Level.WARNING,
        'The nodes that a job needs are down, drained or reserved, or its queue is stopped.',
        "Wait, or ask the cluster's administrators. To skip such tests, set this code to `skip`.",
        name_is=_SCHEDULER,
        can_skip=True,
        told=Told.FOR_EACH_MESSAGE,
    ),
    'not-measured': Code(
        Level.WARNING,
        'The memory of a job cannot be sampled. So the record does not have it, and the watchdog '
        "cannot enforce the job's limit.",
        "Make the command in the message work where ReFrame runs, or set Slurm's "
        '`JobAcctGatherType`.',
    ),
    'out-of-memory': Code(
        Level.ERROR,
        'The job was killed because it used too much memory (OOM). If the test chose that limit '
        'itself, its sanity check decides the result.',
        'Ask for more memory, or use `grow_on_retry`.',
        name_is=_TEST,
        told=Told.FOR_EACH_CASE,
    ),
    'out-of-time': Code(
        Level.ERROR,
        'The job was killed at its time limit. If the test chose that limit itself, its sanity '
        'check decides the result.',
        'Ask for more time, or use `grow_on_retry`.',
        name_is=_TEST,
        told=Told.FOR_EACH_CASE,
    ),
    'over-limit': Code(
        Level.ERROR,
        'The merged request is over a limit of the policy. This is only a warning if the job did '
        'not ask for the excess itself.',
        'Lower the request, or set `over_limit` to `clamp` or `skip`.',
        name_is=_LIMIT,
        can_skip=True,
        grouped=Grouped.BY_LINE,
    ),
    'over-quota': Code(
        Level.WARNING,
        'The scheduler gave a job more than the quota had counted for it, and the quota is now '
        'exceeded.',
        'Add `cluster` to the policy, so that the plugin knows what the scheduler adds.',
        name_is=_POOL,
    ),
    'overriding-variable': Code(
        Level.WARNING,
        'An `SBATCH_*` variable reaches `sbatch`, and replaces a directive that has another '
        "value. The policy's limits do not see it.",
        'Unset the variable.',
        name_is=_VARIABLE,
    ),
    'pinned-node-excluded': Code(
        Level.SKIP,
        "`--distribute` chose a node that the test's own request rules out.",
        'You need to do nothing.',
        can_skip=True,
    ),
    'quota-folder': Code(
        Level.ERROR,
        'The folder of a shared quota cannot be used. This is a warning while the trouble may be '
        'temporary, and if the folder has other files in it.',
        'Follow the message.',
        can_lower=False,
    ),
    'quotas-disagree': Code(
        Level.WARNING,
        'Runs that share a folder have different quotas, so the lower amounts apply.',
        'Give the runs one policy, or let their policies `include` one file of quotas.',
    ),
    'record-not-written': Code(
        Level.WARNING,
        'The record of the run cannot be written. The tests go on.',
        'Free some disk space, or change `record.path`.',
    ),
    'remote-detect': Code(
        Level.WARNING,
        "`lint` found that the job of ReFrame's `remote_detect` may fail to import the plugin.",
        'Switch the plugin on with the file that `reframe-envres config-path` prints, or install '
        "it in the site's `remote_install` commands.",
    ),
    'stale-snapshot': Code(
        Level.WARNING,
        'The snapshot would refuse a job, but the cluster as it is now does not. The job goes '
        'ahead.',
        'Make a new snapshot with `reframe-envres discover --snapshot`.',
        name_is=_SCHEDULER,
        told=Told.ONCE,
    ),
    'stray-directive': Code(
        Level.WARNING,
        "A directive is among the job's commands, for example in `prerun_cmds`. There it is not "
        'merged, and the scheduler may ignore it.',
        'Move it to `job.options`.',
        name_is='the whole line',
    ),
    'surplus-key': Code(
        Level.NOTE,
        'No template uses this key.',
        'You need to do nothing.',
        name_is=_RESOURCE,
        grouped=Grouped.BY_SUBJECT,
    ),
    'test-failed': Code(
        Level.ERROR,
        '`lint` or `explain` found a test that fails when it is loaded or set up.',
        'Fix the test.',
        name_is=_TEST,
    ),
    'test-skipped': Code(
        Level.NOTE,
        '`lint` or `explain` found a test that skips itself, or that has an empty parameter.',
        'You need to do nothing.',
        name_is=_TEST,
    ),
    'tiny-memory': Code(
        Level.WARNING,
        'An amount of memory on PBS is under 1 MiB. PBS reads a number without a unit as bytes.',
        'Add a unit.',
        name_is='the key of PBS, such as `mem`',
    ),
    'too-few-slots': Code(
        Level.ERROR,
        'The merged `select` of a PBS job has fewer MPI processes than the test has tasks.',
        'Leave the number of chunks and `mpiprocs` to the test.',
        can_skip=True,
    ),
    'unbound-line': Code(
        Level.WARNING,
        "No placeholder of a template's line has a value, so the line is left out.",
        'Set a value. If the line should be left out, set it to `None`.',
        name_is=_RESOURCE,
    ),
    'unbound-placeholder': Code(
        Level.ERROR,
        'A placeholder has no value.',
        'Correct the key, or set it to `None` to leave the line out.',
        name_is=_RESOURCE,
        can_skip=True,
    ),
    'unconfirmed-excess': Code(
        Level.WARNING,
        "By the scheduler's count, a job is above its hard memory limit. The watchdog cannot "
        'confirm that inside the job, so the job goes on.',
        'Follow the message, or set `watchdog: {trust: scheduler}`.',
        told=Told.FOR_EACH_CASE,
    ),
    'unenforced-limit': Code(
        Level.WARNING,
        'Nothing enforces a memory limit, or a job that is above its limit cannot be cancelled.',
        'Follow the message.',
        name_is=_RESOURCE,
    ),
    'unexpanded-variable': Code(
        Level.WARNING,
        'An option of the scheduler has a shell variable in it, and nothing expands that.',
        'Write the value itself, or take it from `os.environ`.',
        name_is=_OPTION,
    ),
    'unfilled-job-value': Code(
        Level.WARNING,
        '`lint -c` found a job value, such as `{job.cpus}`, in `env_vars`. It stays text there.',
        'Set the variable in a hook, or use a variable of the scheduler.',
        name_is=_VARIABLE,
        grouped=Grouped.BY_LINE,
    ),
    'unknown-amount': Code(
        Level.ERROR,
        'A relative amount, a job value, a task layout or `first_fit` needs a fact that is not '
        "known. That may be about the node, the cluster, or the job's tasks on a node.",
        'Add `cluster` or `node` to the policy, or set `num_tasks_per_node` in the test. The '
        'message says what is missing.',
        name_is='a resource, an option, a key of `select`, or `first_fit`',
        can_skip=True,
    ),
    'unknown-key': Code(
        Level.WARNING,
        'No template uses this key, and it looks misspelt or is the only one that its layer sets. '
        'A job value that looks misspelt gets this too.',
        'Correct the key.',
        name_is=_RESOURCE,
        grouped=Grouped.BY_LINE,
    ),
    'unknown-resource': Code(
        Level.WARNING,
        'A value is lost, because the partition has no resource of that name.',
        'Correct the name, or add the template.',
        name_is=_RESOURCE,
        grouped=Grouped.BY_SUBJECT,
    ),
    'unrecognised-job': Code(
        Level.WARNING,
        'ReFrame or a hook makes the job in a way that the plugin does not know. The job gets '
        "ReFrame's own header, and the policy does not apply.",
        'Upgrade the plugin, or do not replace the job or its scheduler.',
    ),
    'unstated-memory': Code(
        Level.WARNING,
        'A job under a quota of memory asks for no memory, so it counts as using none.',
        'Add a default for memory to the policy.',
        told=Told.ONCE,
        grouped=Grouped.BY_SUBJECT,
    ),
    'unused-gpu-request': Code(
        Level.NOTE,
        'The test sets `num_gpus_per_node`, but the partition has no `_rfm_gpu` template, and '
        'nothing else gives the job that many GPUs. In `lint`, this is a warning.',
        'Add the template, or set `portable` in the policy.',
        grouped=Grouped.BY_SUBJECT,
    ),
    'unused-template': Code(
        Level.WARNING,
        '`lint -c` found a resource for which no test, environment or default sets a value.',
        'Remove the resource, or correct its name.',
        name_is=_RESOURCE,
        grouped=Grouped.BY_SUBJECT,
    ),
    'waited-too-long': Code(
        Level.ERROR,
        '`give_up.any` has cancelled a job.',
        'Raise that time, or make the job smaller.',
        name_is="the test's class, or `lost` for a job that the scheduler no longer has",
        can_skip=True,
    ),
    'wrong-thread-count': Code(
        Level.WARNING,
        '`lint -c` found that a job exports an `OMP_NUM_THREADS` that is `None`, or that is above '
        'the stated CPUs of a task.',
        'Set it to the CPUs of a task at most, or remove it.',
        grouped=Grouped.BY_LINE,
    ),
    'zero-walltime': Code(
        Level.WARNING,
        'PBS kills a job with `walltime=0` at once.',
        'Give the job a time limit.',
    ),
}
