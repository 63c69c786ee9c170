version: 1
name: stale-registration
seed: 1
nodes: 2
workload: {name: stale-registration, count: 4, variant: stale, copy: contiguous}
timeout: 60s
expect: pass
found:
  kind: wrong-data
  node: n1
  output: tile 2 reported success
  detail: "the contiguous copy of tile 2 reported success, but element 0 is still 0 and not 257"
