version: 1
seed: 1
nodes: 2
faults:
  - {name: drop-arp, from: n2, to: n1, match: {proto: arp, nth: 1}, drop: true}
workload:
  dir: ".."
  commands:
    - {node: n1, ready: {port: 7000}, run: [python3, peer.py, tcp_echo]}
    - {node: n2, run: [python3, peer.py, tcp_ask]}
timeout: 60s
expect: pass
found: {kind: exit, node: n2, command: python3 peer.py tcp_ask, detail: python3 exited with status 1}
