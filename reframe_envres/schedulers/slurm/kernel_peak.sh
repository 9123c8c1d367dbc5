# Prints what the kernel knows of the memory of the job that we run in. It needs job_cgroup.sh.
#
#   start PID SECONDS   prints a sample at least this often, for as long as that process lives
#   end                 prints the high-water mark of each of the job's nodes
#   node                prints that of this node

# Linux has memory.peak from 5.19 on. The other file is that of cgroup v1.
read_peak() {
    peak=0
    for name in memory.peak memory.max_usage_in_bytes; do
        [ -r "$cgroup/$name" ] && read -r peak <"$cgroup/$name"
    done
}

print_sample() {
    read_cgroup
    read_peak
    echo "sample $(date +%s) $((anonymous + shared)) $peak"
}

print_peak() {
    read_peak
    echo "peak $peak"
}

find_cgroup || exit 1
nodes=${SLURM_JOB_NUM_NODES:-0}
case $1 in
    start)
        echo "nodes $nodes" >>"${0%.sh}"
        pause=1
        while sleep $pause && kill -0 "$2"; do
            print_sample >>"${0%.sh}"
            pause=$((pause < $3 ? pause + 1 : pause))
        done &
        ;;
    node) print_peak ;;
    end)
        print_sample
        # Without the step that PrologFlags=Contain adds, the other nodes have no cgroup by now.
        if [ "$nodes" = 1 ] || [ ! -d "$cgroup/step_extern" ]; then
            print_peak
        else # The job's own variables for srun are not meant for our step.
            env -i PATH="$PATH" ${SLURM_CONF:+"SLURM_CONF=$SLURM_CONF"} timeout 20 \
                srun --jobid="$SLURM_JOB_ID" --nodes="$nodes" --ntasks="$nodes" $step_options \
                /bin/sh "$0" node
        fi
        ;;
esac
