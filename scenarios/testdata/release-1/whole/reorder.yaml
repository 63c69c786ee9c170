version: 1
seed: 1
nodes: 2
faults:
  - {name: reorder-from-n1-data-1, from: n1, to: n2, match: {type: data, conn: 1, seq: 0, attempt: 1}, reorder: 100%, gap: 3}
  - {name: reorder-from-n1-data-2, from: n1, to: n2, match: {type: data, conn: 1, seq: 1, attempt: 1}, reorder: 100%, gap: 3}
  - {name: reorder-from-n1-data-3, from: n1, to: n2, match: {type: data, conn: 1, seq: 4, attempt: 1}, reorder: 100%, gap: 3}
  - {name: reorder-from-n1-data-4, from: n1, to: n2, match: {type: data, conn: 1, seq: 9, attempt: 1}, reorder: 100%, gap: 3}
  - {name: reorder-from-n1-data-5, from: n1, to: n2, match: {type: data, conn: 1, seq: 15, attempt: 1}, reorder: 100%, gap: 3}
  - {name: reorder-from-n1-data-6, from: n1, to: n2, match: {type: data, conn: 1, seq: 20, attempt: 1}, reorder: 100%, gap: 3}
  - {name: reorder-from-n1-data-7, from: n1, to: n2, match: {type: data, conn: 1, seq: 26, attempt: 1}, reorder: 100%, gap: 3}
  - {name: reorder-from-n1-data-8, from: n1, to: n2, match: {type: data, conn: 1, seq: 28, attempt: 1}, reorder: 100%, gap: 3}
  - {name: reorder-from-n1-data-9, from: n1, to: n2, match: {type: data, conn: 1, seq: 33, attempt: 1}, reorder: 100%, gap: 3}
  - {name: reorder-from-n1-data-10, from: n1, to: n2, match: {type: data, conn: 1, seq: 37, attempt: 1}, reorder: 100%, gap: 3}
  - {name: reorder-from-n1-data-11, from: n1, to: n2, match: {type: data, conn: 1, seq: 38, attempt: 1}, reorder: 100%, gap: 3}
  - {name: reorder-from-n1-data-12, from: n1, to: n2, match: {type: data, conn: 1, seq: 39, attempt: 1}, reorder: 100%, gap: 3}
workload: {name: multivisend, reliability: unreliable, connect_timeout: 10s, threads: 4, messages: 10, size: 64}
timeout: 60s
expect: pass
found: {kind: out-of-order, node: n2, detail: "thread 2, message 0 arrived after message 5"}
