version: 1
name: mixed-atomics
seed: 1
nodes: {n1: {}, n2: {arch: ppc64}}
workload: {name: mixed-atomics, count: 10, variant: raw, type: int64}
timeout: 60s
expect: pass
found:
  kind: wrong-data
  node: n1
  output: big-endian int64
  detail: "the sum is 1441151880758558730 and not 30; it is kept as little-endian int64, and n2 has big-endian int64"
