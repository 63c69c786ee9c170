name: chatty
description: Four nodes log a million lines between them.
nodes: 4
workload:
  commands:
    - {node: [n1, n2, n3, n4], run: [seq, -f, "request %.0f from 10.77.0.1 took <1ms, and its reply said: all is well with this server", 250000]}
faults:
  - {name: split, isolate: n1, at: 10ms, for: 50ms}
