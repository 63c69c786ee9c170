version: 1
name: go-back-0
seed: 1
nodes: 2
faults:
  - {name: one-in-256-1, from: n1, to: n2, match: {type: data, conn: 1, seq: 255, attempt: 1}, drop: true}
  - {name: one-in-256-2, from: n1, to: n2, match: {type: data, conn: 1, seq: 511, attempt: 1}, drop: true}
  - {name: one-in-256-3, from: n1, to: n2, match: {type: data, conn: 1, seq: 767, attempt: 1}, drop: true}
  - {name: one-in-256-4, from: n1, to: n2, match: {type: data, conn: 1, seq: 1023, attempt: 1}, drop: true}
  - {name: one-in-256-5, from: n1, to: n2, match: {type: data, conn: 1, seq: 1279, attempt: 1}, drop: true}
  - {name: one-in-256-6, from: n1, to: n2, match: {type: data, conn: 1, seq: 1535, attempt: 1}, drop: true}
  - {name: one-in-256-7, from: n1, to: n2, match: {type: data, conn: 1, seq: 1791, attempt: 1}, drop: true}
  - {name: one-in-256-8, from: n1, to: n2, match: {type: data, conn: 1, seq: 2047, attempt: 1}, drop: true}
workload: {name: go-back-0, size: 4MiB, variant: restart}
timeout: 60s
expect: pass
found:
  kind: timeout
  node: n1
  output: never got past piece
  detail: "no progress after 8 starts: 2016 pieces were sent, yet it never got past piece 224 of 4096"
