# Varied runs, whose digests are pinned in digests.txt. CONTRIBUTING.md says when to pin them anew.
nodes: 3
cases:
  - name: reliable
    workload: {name: stream, count: 20}
  - name: unreliable
    workload: {name: multivisend, threads: 4, messages: 20, reliability: unreliable}
    faults: [{match: {type: data}, loss: 5%}]
    expect: message-lost
  - name: loss
    workload: {name: stream, pattern: all-to-all, count: 10, size: 8KiB}
    faults: [{loss: {rate: 5%, burst: 3}}, {corrupt: 2%}, {duplicate: {rate: 2%, after: 50us}}]
  - name: reorder
    workload: {name: heartbeat, count: 30, interval: 5ms}
    faults: [{reorder: 20%}, {match: {every: 7}, hold: 2ms}]
  - name: jitter
    workload: {name: pingpong, count: 50}
    faults: [{delay: 100us, jitter: 50us, rate: 100mbit}]
  - name: queues
    link: {limit: 8}
    workload: {name: stream, pattern: incast, count: 5}
  - name: connections
    workload: {name: csconn, threads: 6, connections: 3}
    faults: [{loss: 10%}]
  - name: rdma-write
    workload: {name: stream, op: write, count: 10, size: 8KiB, reliability: reliable-reception}
    faults: [{loss: 5%}]
  - name: rdma-read
    workload: {name: stream, op: read, count: 10, size: 8KiB}
    faults: [{loss: 5%}]
  - name: atomics
    workload: {name: stream, op: atomic, pattern: ring, count: 30}
    faults: [{loss: 5%}]
  - name: msg
    workload: {name: allreduce, ranks: 2, count: 10}
    faults: [{loss: 2%}]
  - name: rma
    workload: {name: window-sync}
    faults: [{jitter: 10us}]
  - name: crash
    workload: {name: stream, count: 1000}
    faults: [{at: 1ms, for: 5ms, crash: n2}]
    expect: connection-lost
