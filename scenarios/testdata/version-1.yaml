version: 1
name: version-1
seed: 1
shape: ring
nodes: 3
link: {rate: 1gbit, delay: 5us}
faults:
  - {name: slow, from: n2, delay: 10us, jitter: 2us}
  - {name: nap, at: 1us, for: 1ms, pause: n3}
  - {name: late, from: n1, to: n2, match: {type: connect-confirm, conn: 1, nth: 1}, hold: 1ms}
  - {name: lossy-1, from: n1, to: n2, match: {type: data, conn: 1, seq: 0, attempt: 1}, duplicate: {rate: 100%, after: 1ms}}
  - {name: lossy-2, from: n1, to: n2, match: {type: data, conn: 1, seq: 10, attempt: 1}, drop: true}
  - {name: lossy-3, from: n1, to: n2, match: {type: data, conn: 1, seq: 17, attempt: 1}, drop: true}
  - {name: noisy-1, from: n1, to: n2, link: [s1, s2], match: {type: data, conn: 1, seq: 16, attempt: 1}, corrupt: 100%}
  - {name: noisy-2, from: n1, to: n2, link: [s1, s2], match: {type: data, conn: 1, seq: 24, attempt: 1}, corrupt: 100%}
  - {name: lossy-4, from: n1, to: n2, match: {type: data, conn: 1, seq: 36, attempt: 1}, reorder: 100%, gap: 3}
  - {name: lossy-5, from: n1, to: n2, match: {type: data, conn: 1, seq: 38, attempt: 1}, drop: true}
workload: {name: multivisend, reliability: unreliable, connect_timeout: 10s, threads: 4, messages: 10, size: 64}
timeout: 60s
expect: pass
found: {kind: message-lost, node: n2, detail: "thread 0, message 0 never arrived (5 of 40 lost)"}
