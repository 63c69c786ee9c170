version: 1
seed: 1
nodes: 2
faults:
  - {name: loss-from-n1-data-1, from: n1, to: n2, match: {type: data, conn: 1, seq: 0, attempt: 1}, drop: true}
  - {name: loss-from-n1-data-2, from: n1, to: n2, match: {type: data, conn: 1, seq: 3, attempt: 1}, drop: true}
  - {name: loss-from-n1-data-3, from: n1, to: n2, match: {type: data, conn: 1, seq: 21, attempt: 1}, drop: true}
  - {name: loss-from-n1-data-4, from: n1, to: n2, match: {type: data, conn: 1, seq: 30, attempt: 1}, drop: true}
  - {name: loss-from-n1-data-5, from: n1, to: n2, match: {type: data, conn: 1, seq: 32, attempt: 1}, drop: true}
workload: {name: multivisend, reliability: unreliable, connect_timeout: 10s, threads: 4, messages: 10, size: 64}
timeout: 60s
expect: pass
found: {kind: message-lost, node: n2, detail: "thread 1, message 0 never arrived (5 of 40 lost)"}
