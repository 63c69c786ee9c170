name: election
description: A member of etcd that rejoins unseats a healthy leader, unless the members use pre-vote.
nodes: [n1, n2, n3, client]
hunt:
  faults: [partition, one-way, down, slow, pause, crash, reset, stall]
  spare: [n1, client]   # n1 is the leader
  most: 1               # so the leader always has one of its two followers
  at: 0s..1s
  for: 200ms..3s
workload:
  commands:
    - {node: [n1, n2, n3], background: true, ready: {output: ready to serve client requests}, run: [./member]}
    - {node: client, ready: {output: ^watching}, run: [python3, -Bu, leader.py, 4.5, n1, n2, n3]}
cases:
  - name: plain
  - name: pre-vote
    workload:
      commands:
        - {node: [n1, n2, n3], background: true, ready: {output: ready to serve client requests}, run: [./member, --pre-vote]}
        - {node: client, ready: {output: ^watching}, run: [python3, -Bu, leader.py, 4.5, n1, n2, n3]}
