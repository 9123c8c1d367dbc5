# In all, this saves 1h50m of requested time (2h to 10m).
# From 1 record(s): 2 of 2 case(s) change, 0 of them upwards. For 2, memory or time cannot be judged or changed.
# Name this file in the policy's include. Sizes are per node.
version: 1
rules:
  # time 1h to 5m: 1 run(s)
  - tests: {exact: "FailsSanity"}
    partitions: ["site:part"]
    environs: ["env"]
    phase: run
    overrides: {time: {limit: 5m}}
  # time 1h to 5m: 1 run(s)
  - tests: {exact: "Steady"}
    partitions: ["site:part"]
    environs: ["env"]
    phase: run
    overrides: {time: {limit: 5m}}

# No advice on memory, as it has no memory request:
#   FailsSanity on site:part+env
#   Steady on site:part+env
