name: udp
description: A UDP client that never asks twice, on a network that loses a little.
nodes: [client, server]
faults:
  - {name: lossy, match: {proto: udp}, loss: 2%}
workload:
  commands:
    - {node: server, background: true, ready: {port: 7000}, run: [python3, server.py, 7000]}
    - {node: client, run: [python3, client.py, server, 7000]}
