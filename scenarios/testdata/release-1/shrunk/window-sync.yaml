version: 1
name: window-sync
seed: 1
nodes: 3
workload: {name: window-sync, count: 4, size: 1KiB, variant: load-without-in, memory: separate, check: "off"}
timeout: 60s
expect: pass
found:
  kind: wrong-data
  node: n1
  output: a load did not see
  detail: "in round 1, a load did not see what n3 had put before the fence"
