version: 1
name: flapping-link
seed: 1
nodes: 2
faults:
  - {name: flap, at: 200ms, for: 100ms, period: 300ms, down: [n2, s1]}
workload:
  name: heartbeat
  reliability: unreliable
  connect_timeout: 10s
  peer_timeout: 10s
  count: 60
  pattern: ring
  interval: 20ms
timeout: 60s
expect: pass
found: {kind: message-lost, node: n2, detail: message 9 from n1 to n2 had not arrived when a later one did}
