name: sentinel
description: Three Redis servers, each with a Sentinel, and a client that checks its acknowledged writes.
nodes: [n1, n2, n3, client]
workload:
  commands:
    - {node: [n1, n2, n3], background: true, ready: {port: 6379}, run: [./server]}
    - {node: [n1, n2, n3], background: true, ready: {port: 26379}, run: [./sentinel]}
    - {node: client, ready: {output: ^writing}, run: [python3, -u, check.py, 4, n1, n2, n3]}
