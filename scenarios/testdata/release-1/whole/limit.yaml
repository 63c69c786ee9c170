version: 1
seed: 1
nodes: 3
link: {rate: 10mbit, limit: 4}
faults:
  - {name: duplicate-data-1, from: n2, to: n1, match: {type: data, conn: 1, seq: 1, attempt: 1}, duplicate: 100%}
  - {name: duplicate-data-2, from: n3, to: n1, match: {type: data, conn: 1, seq: 3, attempt: 1}, duplicate: 100%}
  - {name: duplicate-data-3, from: n2, to: n1, match: {type: data, conn: 1, seq: 3, attempt: 1}, duplicate: 100%}
  - {name: duplicate-data-4, from: n2, to: n1, match: {type: data, conn: 1, seq: 4, attempt: 1}, duplicate: 100%}
  - {name: duplicate-data-5, from: n3, to: n1, match: {type: data, conn: 1, seq: 5, attempt: 1}, duplicate: 100%}
  - {name: duplicate-data-6, from: n2, to: n1, match: {type: data, conn: 1, seq: 5, attempt: 1}, duplicate: 100%}
  - {name: duplicate-data-7, from: n2, to: n1, match: {type: data, conn: 1, seq: 6, attempt: 1}, duplicate: 100%}
  - {name: duplicate-data-8, from: n3, to: n1, match: {type: data, conn: 1, seq: 7, attempt: 1}, duplicate: 100%}
  - {name: duplicate-data-9, from: n3, to: n1, match: {type: data, conn: 1, seq: 8, attempt: 1}, duplicate: 100%}
  - {name: duplicate-data-10, from: n2, to: n1, match: {type: data, conn: 1, seq: 8, attempt: 1}, duplicate: 100%}
  - {name: duplicate-data-11, from: n3, to: n1, match: {type: data, conn: 1, seq: 9, attempt: 1}, duplicate: 100%}
workload: {name: stream, reliability: unreliable, connect_timeout: 10s, count: 10, size: 1000, op: send, pattern: incast}
timeout: 60s
expect: pass
found: {kind: message-lost, node: n1, detail: message 2 from n2 to n1 never arrived}
