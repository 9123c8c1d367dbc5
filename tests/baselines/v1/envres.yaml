rules:
  - limits: {memory_per_node: 16Gi}
  - partitions: [gpu]
  - environs: [emtpy]
  - {tags: [huge], partitions: ['*:gpu'], environs: [empty]}
  - defaults: {memry: {size: 1Gi}}
  - {over_limit: skip}
  - {tests: Overridden, overrides: {memory: {size: 70Gi}}}
  - {tests: Optioned, options: ['--contraint=ib', '--export=TOKEN=$SECRET']}
  - {tags: [defaulted], defaults: {memory: {size: 12Gi}}, limits: {memory_per_node: 12Gi}}
  - {tags: [defaulted], environs: [plain], limits: {memory_per_node: 8Gi}}
  - {tests: Gone, overrides: {memory: {sise: 1Gi}}}
  - {aliases: {mem.gb: memory.sise}}
quotas:
  pools:
    - {name: first, partitions: ['*:pbs'], deserved: {jobs: 0}}
    - {name: hidden, partitions: ['site:pbs']}
