# The policy of site.py. `reframe-envres schema` prints a schema for your editor.
version: 1
rules:
  # Everywhere: tests ask for memory and GPUs without knowing the scheduler.
  - portable: true
    limits: {memory_per_node: 64Gi, time: 12:00:00}
    grow_on_retry: {memory: 2, time: 1.5}

  - partitions: ['*_cluster:gpu']
    limits: {gpus_per_node: 4, cpus_per_node: 32, nodes: 4}

  # What a node has, for layouts, `all` and `proportional`. The laptop is asked itself.
  # In place of `node`, a rule may have cluster: slurm_cluster.json, or cluster: live.
  - partitions: [slurm_cluster]
    node: {cpus: 32, threads_per_core: 1, sockets: 2, numa_nodes: 2, memory: 64Gi, gpus: 4}
  - partitions: [pbs_cluster]
    node: {cpus: 16, threads_per_core: 1, sockets: 2, numa_nodes: 2, memory: 16Gi, gpus: 4}

  # A remote build gets no GPU and little memory, whatever its test asks for.
  - phase: build
    limits: {memory_per_node: 8Gi, gpus_per_node: 0}
    over_limit: clamp
  # It compiles on a quarter of a node, but on no more than 6 cores.
  - phase: build
    schedulers: [slurm, pbs]
    defaults: {layout: {cores: 'min(25%, 6)'}}

  # On a laptop, the watchdog stops a job above its max, and large tests are skipped.
  - partitions: [local]
    defaults: {memory: {size: 1Gi}}
    memory_oversubscription: true
    limits: {memory_per_node: 4Gi}
    over_limit: skip

# What one `reframe` process may have queued or running, or with `shared: FOLDER` all that name it.
# A job joins the first pool that matches.
quotas:
  capacity: {gpus: 8, cpus: 64}
  pools:
    - name: gpu
      tags: [gpu]
      deserved: {gpus: 4, cpus: 20}
      max: {gpus: 6}
    - name: rest
      weight: 1
  jobs_per_pinned_node: 1
