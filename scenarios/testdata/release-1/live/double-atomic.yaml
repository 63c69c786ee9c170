version: 1
name: double-atomic
seed: 1
nodes: 2
faults:
  - {name: lost-reply, from: n2, to: n1, match: {type: data, conn: 1, seq: 3, attempt: 1}, drop: true}
workload: {name: double-atomic, count: 8, variant: rerun}
timeout: 60s
expect: pass
found: {kind: wrong-data, node: n1, output: an add ran twice, detail: "after 4 adds of 1 the counter is 5: an add ran twice"}
