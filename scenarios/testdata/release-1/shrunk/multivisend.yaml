version: 1
name: multivisend
seed: 1
nodes: 2
faults:
  - {name: lossy-1, from: n1, to: n2, match: {type: data, conn: 1, seq: 272, attempt: 1}, drop: true}
workload: {name: multivisend, reliability: unreliable, connect_timeout: 10s, threads: 64, messages: 32, size: 64}
timeout: 60s
expect: pass
found: {kind: message-lost, node: n2, detail: "thread 5, message 22 never arrived (1 of 2048 lost)"}
