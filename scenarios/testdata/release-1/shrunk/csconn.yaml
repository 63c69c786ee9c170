version: 1
name: csconn
seed: 1
nodes: 2
faults:
  - {name: lossy-1, from: n2, to: n1, match: {type: connect-request, conn: 21, attempt: 1}, drop: true}
workload: {name: csconn, reliability: reliable-delivery, connect_attempts: 1, connect_timeout: 2s, threads: 64, connections: 4}
timeout: 60s
expect: pass
found: {kind: connect-timeout, node: n2, detail: "thread 4, connection 0: no connection to n1 within 2s"}
