# An example YAML site (ReFrame 4.8 and later). One more file switches the plugin on:
#
#   reframe -C "$(reframe-envres config-path)" -C config/site.yaml -c checks/ -r
systems:
  - name: slurm_cluster
    hostnames: ['.*']
    partitions:
      - name: gpu
        scheduler: squeue
        launcher: srun
        features: [gpu, node_features]
        access: ['--partition=main', '--constraint=intel|amd', '--mem-per-cpu=512M']
        environs: [fast_io]
        processor:
          {num_cpus: 32, num_cpus_per_core: 1, num_sockets: 2, topology: {numa_nodes: ['0xffff', '0xffff0000']}}
        devices: [{type: gpu, num_devices: 4}]
        resources:
          - {name: memory, options: ['--mem=<size>']}
          - {name: _rfm_gpu, options: ['--gres=gpu:<num_gpus_per_node>']}
          - {name: scratch, options: ['--gres=nvme:<disks>']}
          - {name: network, options: ['--constraint=<kind>']}
          - {name: walltime, options: ['--time=<limit>']}

environments:
  - name: fast_io
    resources:
      scratch: {disks: 1}
      network: {kind: ib}
      memory: {size: 1.5Gi}
      # Without quotes YAML turns a clock time into a number, which Slurm reads as minutes.
      walltime: {limit: '00:10:00'}
