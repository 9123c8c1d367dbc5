# Prints the KiB that one job holds on this node: its anonymous and shared memory, with a page that
# several processes map counted once, and no page cache.
# The arguments name variables. A process that has them as we do is the job's, as are its descendants.
# $shared_kib may tell all of the job's shared memory, with the files that no process maps.
measure() {
    marked=$(ls -d /proc/[0-9]*/environ 2>/dev/null)
    for name; do
        value=$(printenv "$name") && marked=$(echo "$marked" | xargs -r grep -lszxF "$name=$value")
    done
    pids=$(grep -sH '^PPid:' /proc/[0-9]*/status | awk -v self=$$ -v marked="$(echo $marked)" '
        { split($1, path, "/"); parent[path[3]] = $2 }
        END {
            for (i = split(marked, files); i; i--) { split(files[i], path, "/"); has[path[3]] = 1 }
            for (pid in parent) {
                found = 0
                for (up = pid; up in parent && up != self && ++steps[pid] < 999; up = parent[up])
                    found += up in has
                if (found && up != self) print pid
            }
        }')
    [ -n "$pids" ] || return 1
    # A page can count more than once while the processes that share it come and go.
    first=$(held) && second=$(held) && echo $((first < second ? first : second))
}

held() {
    if grep -qs Pss_Anon /proc/self/smaps_rollup; then
        printf '/proc/%s/smaps_rollup\n' $pids | xargs grep -shE '^Pss_(Anon|Shmem):' |
            awk -v known="${shared_kib:-0}" '/Anon/ { own += $2 } /Shmem/ { mapped += $2 }
                END { printf "%.0f\n", own + (known > mapped ? known : mapped) }'
    else # Before Linux 5.3, shared memory can't be told from page cache, and is left out.
        printf '/proc/%s/smaps\n' $pids | xargs grep -shE '^(Pss|Anonymous):' |
            awk '/^Pss/ { pss = $2 } /^Anon/ { sum += pss < $2 ? pss : $2 } END { printf "%.0f\n", sum }'
    fi
}
