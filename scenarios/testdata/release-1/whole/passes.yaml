version: 1
seed: 1
nodes: 2
faults:
  - {name: loss, jitter: 20us}
  - {name: loss-1, from: n2, to: n1, match: {type: ack, conn: 1, nth: 1}, corrupt: 100%}
  - {name: loss-2, from: n1, to: n2, match: {type: data, conn: 1, seq: 17, attempt: 1}, drop: true}
  - {name: loss-3, from: n1, to: n2, match: {type: data, conn: 1, seq: 31, attempt: 1}, drop: true}
  - {name: loss-4, from: n1, to: n2, match: {type: data, conn: 1, seq: 36, attempt: 1}, corrupt: 100%}
  - {name: loss-5, from: n1, to: n2, match: {type: data, conn: 1, seq: 49, attempt: 1}, drop: true}
workload: {name: stream, reliability: reliable-delivery, connect_timeout: 10s, count: 20, size: 4KiB, op: send, pattern: pair}
timeout: 60s
expect: pass
