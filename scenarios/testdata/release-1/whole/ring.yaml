version: 1
seed: 1
nodes: 2
faults:
  - {name: overflow-1, from: n1, to: n2, link: [n2, s1], match: {type: data, conn: 1, seq: 30, attempt: 1}, drop: true}
  - {name: overflow-2, from: n1, to: n2, link: [n2, s1], match: {type: data, conn: 1, seq: 31, attempt: 1}, drop: true}
  - {name: overflow-3, from: n1, to: n2, link: [n2, s1], match: {type: data, conn: 1, seq: 32, attempt: 1}, drop: true}
  - {name: overflow-4, from: n1, to: n2, link: [n2, s1], match: {type: data, conn: 1, seq: 33, attempt: 1}, drop: true}
  - {name: overflow-5, from: n1, to: n2, link: [n2, s1], match: {type: data, conn: 1, seq: 34, attempt: 1}, drop: true}
  - {name: overflow-6, from: n1, to: n2, link: [n2, s1], match: {type: data, conn: 1, seq: 35, attempt: 1}, drop: true}
  - {name: overflow-7, from: n1, to: n2, link: [n2, s1], match: {type: data, conn: 1, seq: 36, attempt: 1}, drop: true}
  - {name: overflow-8, from: n1, to: n2, link: [n2, s1], match: {type: data, conn: 1, seq: 37, attempt: 1}, drop: true}
  - {name: overflow-9, from: n1, to: n2, link: [n2, s1], match: {type: data, conn: 1, seq: 38, attempt: 1}, drop: true}
  - {name: overflow-10, from: n1, to: n2, link: [n2, s1], match: {type: data, conn: 1, seq: 39, attempt: 1}, drop: true}
workload: {name: multivisend, reliability: unreliable, connect_timeout: 10s, threads: 4, messages: 10, size: 64}
timeout: 60s
expect: pass
found: {kind: message-lost, node: n2, detail: "thread 3, message 0 never arrived (10 of 40 lost)"}
