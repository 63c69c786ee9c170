name: etcd
description: Three members of etcd keep every acknowledged write through a partition and a crash of them all.
nodes: [n1, n2, n3, client]
faults:
  - {name: split, at: 500ms, for: 1500ms, partition: [[n1], [n2, n3]]}
  - {name: blackout, at: 2500ms, for: 500ms, crash: [n1, n2, n3]}
workload:
  commands:
    - {node: [n1, n2, n3], background: true, ready: {output: ready to serve client requests}, run: [./member]}
    - {node: client, ready: {output: ^writing}, run: [./check, 5, n1, n2, n3]}
cases:
  - name: durable
  - name: forgetful
    description: The members wipe their data as they start, and the check notices.
    workload:
      commands:
        - {node: [n1, n2, n3], background: true, ready: {output: ready to serve client requests}, run: [./member, wipe]}
        - {node: client, ready: {output: ^writing}, run: [./check, 5, n1, n2, n3]}
    expect: {kind: exit, node: client, output: has lost key1\b}
