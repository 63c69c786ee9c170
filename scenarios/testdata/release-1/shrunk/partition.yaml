version: 1
name: partition
seed: 1
nodes: 4
faults:
  - {name: split, at: 1s, for: 500ms, partition: [[n1, n2], [n3, n4]]}
workload:
  name: heartbeat
  reliability: unreliable
  connect_timeout: 10s
  peer_timeout: 10s
  count: 80
  pattern: all-to-all
  interval: 20ms
timeout: 60s
expect: pass
found: {kind: message-lost, node: n2, detail: message 49 from n3 to n2 had not arrived when a later one did}
