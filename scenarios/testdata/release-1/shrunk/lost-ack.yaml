version: 1
name: lost-ack
seed: 1
nodes: 2
faults:
  - {name: last-ack, from: n2, to: n1, match: {type: data, conn: 1, seq: 7, attempt: 1}, drop: true}
workload: {name: lost-ack, count: 8, variant: ignore-duplicates}
timeout: 60s
expect: pass
found:
  kind: timeout
  node: n1
  output: "7 of 8 messages are acknowledged"
  detail: "no progress after 64 tries: 7 of 8 messages are acknowledged, and the rest are resent without end"
