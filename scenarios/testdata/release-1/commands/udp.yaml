version: 1
seed: 1
nodes: 2
faults:
  - {name: drop-from-n2-udp-nth-5, from: n2, to: n1, match: {proto: udp, nth: 5}, drop: true}
workload:
  dir: ".."
  commands:
    - {node: n1, ready: {port: 7000}, run: [python3, peer.py, udp_receive]}
    - {node: n2, run: [python3, peer.py, udp_send]}
timeout: 60s
expect: pass
found: {kind: exit, node: n1, command: python3 peer.py udp_receive, detail: python3 exited with status 1}
