version: 1
name: eager-header
seed: 1
nodes: 4
workload: {name: eager-ring, count: 16, ranks: 4, variant: flags, placement: out-of-order}
timeout: 60s
expect: pass
found:
  kind: protocol
  node: n3
  output: "header of unknown type [0-9]+ from rank [0-9]+"
  detail: "msg: rank 8 read a header of unknown type 198 from rank 7 on n2"
