version: 1
name: incast
seed: 1
nodes: 9
switches: s1
links: [[n1, s1], [n2, s1], [n3, s1], [n4, s1], [n5, s1], [n6, s1], [n7, s1], [n8, s1], [n9, s1]]
link: {rate: 100mbit, delay: 10us}
faults:
  - {name: overflow-1, from: n5, to: n1, match: {type: data, conn: 1, seq: 2, attempt: 1}, drop: true}
workload: {name: stream, reliability: unreliable, connect_timeout: 10s, count: 8, size: 64KiB, op: send, pattern: incast}
timeout: 60s
expect: pass
found: {kind: message-lost, node: n1, detail: message 0 from n5 to n1 never arrived}
