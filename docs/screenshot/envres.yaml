rules:
  - {portable: true, memory_oversubscription: true}
quotas:
  capacity: {memory: 6Gi}
  pools: [{name: nightly, deserved: {memory: 4Gi}, max: {memory: 4.5Gi}}]
record: {path: run.json, sample_every: 1s}
