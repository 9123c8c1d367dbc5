# Sets $cgroup to the folder in which the kernel counts the memory of the Slurm job that we run in.
# It fails if the job has no cgroup of its own.
find_cgroup() {
    while IFS=: read -r _ controllers path; do
        case ,$controllers, in
            ,,) cgroup=/sys/fs/cgroup${path%/step_*} ;;
            *,memory,*) cgroup=/sys/fs/cgroup/memory${path%/step_*} ;;
            *) continue ;;
        esac
        case ${cgroup##*/} in
            "job_$SLURM_JOB_ID" | "${SLURM_JOB_SLUID:-/}") [ -r "$cgroup/memory.stat" ] && return ;;
        esac
    done </proc/self/cgroup
    return 1
}

# Sets $anonymous and $shared to the bytes that the job holds. The files of a RAM disk are shared.
# The names with total_ are those of cgroup v1, and come after the figures of the folder alone.
read_cgroup() {
    anonymous=0 shared=0
    while read -r name bytes; do
        case $name in
            anon | total_rss) anonymous=$bytes ;;
            shmem | total_shmem) shared=$bytes ;;
        esac
    done <"$cgroup/memory.stat"
}
