version: 1
name: late-connect-reply
seed: 1
nodes: 2
faults:
  - {name: late-reply, from: n1, to: n2, match: {type: data, conn: 1, seq: 0, attempt: 1}, hold: 650ms}
workload: {name: late-connect-reply, count: 8, interval: 100ms, variant: rewind}
timeout: 60s
expect: pass
found:
  kind: timeout
  node: n1
  output: the receiver waits for message 0
  detail: "no progress after 64 tries: the sender is at message 7, and the receiver waits for message 0"
