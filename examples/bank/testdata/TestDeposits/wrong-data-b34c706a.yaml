version: 1
seed: 5
nodes: 2
faults:
  - {name: loss-4, from: n2, to: n1, match: {type: data, conn: 1, seq: 1, attempt: 1}, drop: true}
timeout: 60s
expect: pass
found: {kind: wrong-data, node: n2, detail: the balance is 60 after 5 deposits of 10}
