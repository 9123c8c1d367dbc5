# reframe-envres starts a test's launcher through this file, to bind its tasks and threads:
#
#     bash .envres-bind.sh NAME=VALUE... -- COMMAND...
#
# A variable that the job has already keeps its value. Where binding is not safe, the command runs
# as it stands, and no thread is pinned. Set ENVRES_BIND_DEBUG=1 to see what was decided, and why.
#
# These describe the job, and do not reach the command:
#     BIND_TASKS      the tasks on all nodes
#     BIND_CPUS       the CPUs of a task, as the scheduler counts them
#     BIND_CORES      the cores of a task, or 0 if tasks share a core
#     BIND_WIDTH      the hardware threads that the job holds for a task
#     BIND_EXCLUSIVE  the job has its nodes to itself
#     BIND_PARTS      the parts of a node to which the tasks are dealt out, such as socket:2
#     BIND_DECLINED   the tasks cannot be bound, but their threads still need room
#     BIND_LAUNCHER   none, if the command is the test's own program

# The job may have exported its shell options. Our own variables start with _, so that none of them
# replaces one of the job's.
set +aeu

_say() { [[ -z $ENVRES_BIND_DEBUG ]] || echo "envres-bind: $*" >&2; }
_set() { export "${1?}"; _say "$1"; }
_decline() { _say "the tasks are not bound, because $*"; return 1; }

# _has PATTERN: the job has a variable of such a name.
_has() { compgen -e | grep -Eqx "$1"; }

# _cpus [COMMAND...]: count the CPUs on which a child may run. nproc would heed these variables.
_cpus() { env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT "$@" nproc 2>/dev/null; }

_threads_of_a_core() {
    awk -v RS=, -F- '{ count += $NF - $1 + 1 } END { print count }' \
        /sys/devices/system/cpu/cpu0/topology/thread_siblings_list 2>/dev/null || echo 0
}

_slurm_binds() {
    local plugin='^ *TaskPlugin *=[^#]*affinity'
    grep -Eqis "$plugin" "${SLURM_CONF:-/etc/slurm/slurm.conf}" ||
        timeout 20 scontrol show config 2>/dev/null </dev/null | grep -Eqi "$plugin"
}

_bind_srun() {
    _has 'SLURM_CPU_BIND' && { _decline 'SLURM_CPU_BIND is set'; return; }
    _slurm_binds || { _decline 'Slurm has no task/affinity'; return; }
    local each
    for each in "${_for_srun[@]}"; do
        case $each in
        # Beside --ntasks-per-socket, this can put two tasks on the same CPUs.
        SLURM_DISTRIBUTION=block:block)
            [[ $SLURM_NTASKS_PER_SOCKET || ${_command[*]} == *--ntasks-per-socket* ]] && continue ;;
        # srun refuses each of these pairs.
        SLURM_CPU_BIND=*) _has SLURM_HINT && continue ;;
        SRUN_CPUS_PER_TASK=*)
            # Newer releases heed only the option.
            _has SRUN_CPUS_PER_TASK || _options+=("--cpus-per-task=${each#*=}")
            unset SLURM_CPUS_PER_GPU
            continue
            ;;
        esac
        _offer "$each"
    done
}

# With --export, srun passes on only the variables that it names.
_pass_through_srun() {
    local names=${_given[*]} i
    [[ $names ]] || return
    for ((i = _at + 1; i < ${#_command[@]}; i++)); do
        [[ ${_command[i]} == -* ]] || break
        [[ ${_command[i]} == --export=* ]] || continue
        _command[i]=--export=$(_with_names "${_command[i]#*=}" "$names")
        return
    done
    [[ -z $SLURM_EXPORT_ENV ]] || _options+=("--export=$(_with_names "$SLURM_EXPORT_ENV" "$names")")
}

_with_names() {
    case ${1^^} in
    ALL | ALL,*) echo "$1" ;;
    NONE | NIL) echo "${2// /,}" ;;
    *) echo "$1,${2// /,}" ;;
    esac
}

# Find the tasks on a node, and the hardware threads that the job holds and that it may use.
_measure() {
    [[ $_job_tasks ]] || return
    local nodes=1 granted=0
    _tasks=$_job_tasks
    if [[ $SLURM_TASKS_PER_NODE ]]; then
        nodes=${SLURM_JOB_NUM_NODES:-1} granted=${SLURM_CPUS_ON_NODE:-0}
        _tasks=${SLURM_TASKS_PER_NODE%%[(,]*}
        [[ $SLURM_TASKS_PER_NODE != *,* ]] || _tasks=0
    elif [[ -r $PBS_NODEFILE ]]; then
        nodes=$(sort -u "$PBS_NODEFILE" | wc -l)
        _tasks=$(sort "$PBS_NODEFILE" | uniq -c | awk '$1 > most { most = $1 } END { print most + 0 }')
    fi
    ((_tasks * nodes == _job_tasks)) || { _decline 'the nodes have other numbers of tasks'; return; }
    _usable=$(_cpus)
    _reachable=$(_cpus taskset -c 0-8191 || _cpus taskset -c 0-1023 || getconf _NPROCESSORS_CONF)

    local threads
    threads=$(_threads_of_a_core)
    if [[ -z $_job_width ]]; then
        # Nobody has told us of hardware threads. That is no matter if the tasks fill the job's CPUs.
        ((_usable == _tasks * _job_cpus || threads == 1)) ||
            { _decline 'the threads of a core are unknown'; return; }
        _job_width=$_job_cpus _job_cores=0
    elif ((_job_cores * threads > _job_width)); then
        # The scheduler knows of no hardware threads, so each of its CPUs is a core or a thread.
        if ((_usable == _tasks * _job_width)); then
            _job_cores=0
        else
            _job_width=$((_job_cores * threads)) _cpu_is_a_core=yes
        fi
    fi
    _held=$((_tasks * _job_width))
    ((_usable >= _held)) || { _decline "the job may use only $_usable CPUs"; return; }
    ((granted <= _held)) || _held=$granted
    [[ -z $_job_exclusive ]] || _held=$_reachable
    ((_usable <= _held)) || _decline 'the job may use the CPUs of other jobs'
}

# Open MPI and MPICH widen the mask that they are given, unless a cpuset stops them.
_is_confined() { ((_reachable <= _held)) || _decline 'no cpuset confines the job to its CPUs'; }

_open_mpi_has_own_binding() {
    local setting='(rmaps_[a-z]+_(mapping|ranking)_policy|rmaps_[a-z_]*(file|rank|proc)[a-z_]*'
    setting+='|hwloc_[a-z]+_(binding_policy|cpu_set|cpu_list|use_hwthreads_as_cpus))'
    local prefix
    prefix=$(readlink -f "$(type -P "${_command[_at]}")") prefix=${prefix%/bin/*}
    _has "(OMPI|PRTE)_MCA_$setting" || grep -Eqs "^ *$setting *=" ~/.{openmpi,prte}/mca-params.conf \
        "$prefix"/etc/{openmpi,prte}-mca-params.conf "${prefix%/usr}"/etc/openmpi/openmpi-mca-params.conf
}

# _starts COMMAND...: it starts its tasks. On several nodes it may then fail to end, and that must
# not use up the job's time.
_starts() {
    local limit=() said
    [[ $(type -t "$1") != file ]] || limit=(timeout -k 5 30)
    said=$("${limit[@]}" "$@" </dev/null 2>/dev/null) || [[ $? =~ ^(124|137)$ && $said ]]
}

_bind_open_mpi() {
    local version=$1 map=slot options trial=(--mca orte_fork_agent echo)
    _open_mpi_has_own_binding && { _decline 'Open MPI has a binding of its own'; return; }
    # By itself, it would put all the threads of a task on one core. Version 5 would also refuse
    # tasks that share a core.
    if [[ $_has_threads || ($version == 5 && $_job_cores == 0) ]]; then _options=(--bind-to none); fi
    _measure || return
    if ((_tasks == 1 && _usable == _job_width)); then
        _options=(--bind-to none)
        return
    fi
    _is_confined || return

    [[ -z $_job_parts ]] || map=ppr:$((_tasks / ${_job_parts#*:})):${_job_parts%:*}
    if ((_job_cores)); then
        options=(--map-by "$map:PE=$_job_cores" --bind-to core)
    elif ((version < 5)); then
        options=(--use-hwthread-cpus --map-by "$map:PE=$_job_cpus" --bind-to hwthread)
    else
        options=(--map-by "$map:PE=$_job_cpus:hwtcpus" --bind-to hwthread)
    fi
    # It refuses some bindings, as version 5 does for a task across two sockets. So we try ours
    # first, with `echo` in the place of the program.
    ((version < 5)) || trial=(--runtime-options exec-agent=echo)
    if [[ ${_command[*]} =~ fork_agent|exec.agent|--runtime-options|--rtos ]]; then
        _decline 'an option of the test would let the trial start the program'
    elif _starts "${_command[_at]}" "${trial[@]}" "${options[@]}" "${_command[@]:_at+1}"; then
        _options=("${options[@]}")
    elif ((_tasks == 1)); then
        _options=(--bind-to none)
    else
        _decline "Open MPI refuses ${options[*]}"
    fi
}

_bind_mpich() {
    _has 'HYDRA_(BINDING|MAPPING)' && { _decline 'MPICH has a binding of its own'; return; }
    _measure && _is_confined || return
    _options=(-bind-to "hwthread:$_job_cpus")
    ((!_job_cores)) || _options=(-bind-to "core:$_job_cores")
    [[ $_job_parts != *:$_tasks ]] || _options+=(-map-by "${_job_parts%:*}")
}

# _proxy_has CPUS OPTION: with this option of srun, Intel MPI's proxy gets so many CPUs on each node.
_proxy_has() {
    local fewest
    fewest=$(_cpus I_MPI_PIN=off "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS=$2" \
        timeout -k 5 30 "${_command[_at]}" -n "$_job_tasks" </dev/null | grep -Ex '[0-9]+' | sort -n | head -1)
    ((fewest >= $1))
}

_bind_intel_mpi() {
    _has 'I_MPI_PIN.*' && { _decline 'Intel MPI has a binding of its own'; return; }
    _measure || return
    local domain=$_job_width:compact proxy=--cpus-per-task=$((_tasks * _job_cpus))
    local extra=$I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS
    if [[ $SLURM_JOB_ID && ${I_MPI_HYDRA_BOOTSTRAP:-slurm} == slurm && -z $I_MPI_HYDRA_BOOTSTRAP_EXEC &&
        $extra != *--external-launcher* ]]; then
        # The tasks are children of one that srun starts, which would get the CPUs of only one.
        [[ -z $extra ]] || { _decline "Intel MPI has options of the site's for srun"; return; }
        [[ $_job_parts != *:$_tasks ]] || proxy=--cpus-per-task=$((_usable * _job_cpus / _job_width))
        # Slurm 22.05 may keep that one to the cores near the job's GPUs, or fail to start it.
        if [[ $SLURM_JOB_GPUS ]] && ! _proxy_has $((_tasks * _job_cpus)) "$proxy"; then
            _decline "srun does not start Intel MPI's proxy with $proxy"
            return
        fi
        _set "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS=$proxy"
        [[ $_cpu_is_a_core ]] || domain=$_job_cpus:compact
    fi
    [[ $_job_parts != *:$_tasks ]] || domain=${_job_parts%:*}
    _set "I_MPI_PIN_DOMAIN=$domain"
}

_bind_mpirun() {
    case $_version in
    *'(Open MPI) '[45].* | *'(OpenRTE) 4.'*)
        [[ $_version =~ \)\ ([0-9]) ]] && _bind_open_mpi "${BASH_REMATCH[1]}" ;;
    *'Intel(R) MPI'*) _bind_intel_mpi ;;
    *[Mm][Vv][Aa][Pp][Ii][Cc][Hh]*) _decline 'MVAPICH binds them itself' ;;
    *'HYDRA build details'*) _bind_mpich ;;
    *) _decline "${_command[_at]} is none of Open MPI, MPICH and Intel MPI" ;;
    esac
}

# Open MPI passes on to other nodes only the variables that it is told of.
_pass_through_open_mpi() {
    local name
    if [[ $OMPI_MCA_mca_base_env_list ]]; then # It refuses -x beside this.
        for name in "${_given[@]}"; do OMPI_MCA_mca_base_env_list+=";$name"; done
    elif [[ -z $SLURM_JOB_ID && ${_command[*]} != *mca_base_env_list* ]]; then
        for name in "${_given[@]}"; do _options+=(-x "$name"); done
    fi
}

# _offer NAME=VALUE: set a variable, unless the job has it.
_offer() {
    local name=${1%%=*}
    [[ -z ${!name} ]] || { _say "$name stays ${!name}"; return 1; }
    _set "$1"
}

_for_srun=() _pinning=() _given=() _options=() _has_threads= _at=
while [[ $# -gt 0 && $1 != -- ]]; do
    case $1 in
    BIND_*) _each=${1#BIND_}; declare "_job_${_each,,}" ;;
    SLURM_GPU_BIND=*) _has 'SLURM_(TRES_BIND|GPUS_PER_TASK|NTASKS_PER_GPU)' || _offer "$1" ;;
    SLURM_* | SRUN_*) _for_srun+=("$1") ;;
    OMP_NUM_THREADS=*) _offer "$1"; _given+=(OMP_NUM_THREADS); _has_threads=yes ;;
    *) _pinning+=("$1") ;;
    esac
    shift
done
shift
_command=("$@")

[[ $_job_launcher ]] || for _i in "${!_command[@]}"; do
    [[ ${_command[_i]##*/} =~ ^(srun|(mpirun|mpiexec)(\.[[:alnum:]]+)?)$ ]] && _at=$_i && break
done
_launcher=${_at:+${_command[_at]##*/}}
[[ $_launcher != mpi* ]] || _version=$("${_command[_at]}" --version 2>&1 </dev/null)

case $_launcher in
srun) ((${#_for_srun[@]})) && _bind_srun ;;
mpi*) [[ $_job_tasks$_job_declined ]] && _bind_mpirun ;;
*) [[ $_job_tasks ]] && _measure ;;
esac && ! _has 'OMP_PLACES|OMP_PROC_BIND|GOMP_CPU_AFFINITY|KMP_AFFINITY' &&
    for _each in "${_pinning[@]}"; do _offer "$_each" && _given+=("${_each%%=*}"); done

[[ $_launcher != srun ]] || _pass_through_srun
[[ $_version != *'(Open'* ]] || _pass_through_open_mpi
[[ -z $_at ]] || set -- "${_command[@]:0:_at+1}" "${_options[@]}" "${_command[@]:_at+1}"
_say "$*"
[[ $(type -t "$1") != file ]] || exec "$@"
# It starts with a word of the shell, such as `time`, or with a function.
eval "$(printf '%q ' "$@")"
