# The gallery's multivisend, with a C program in place of the built-in workload.
#
#   make examples
#   vianet run examples/c/multivisend.yaml --live
#   vianet hunt examples/c/multivisend.yaml --live --case lossy -o bug.yaml
name: multivisend-c
description: 64 pthreads share one VI. Which networks lose their messages, and what cures it?

nodes: 2
workload:
  dir: ../../build/bin
  commands:
    - {node: n2, run: [./multivisend]}
    - {node: n1, run: [./multivisend, n2]}

cases:
  - name: loopback
    description: Both ends on one node, with no network between them.
    nodes: 1
    workload:
      commands:
        - {node: n1, run: [./multivisend, -d, /dev/via_lo]}
        - {node: n1, run: [./multivisend, -d, /dev/via_lo, n1]}

  - name: clean
    description: Healthy Ethernet. The threads alone break nothing.

  - name: lossy
    description: The network loses frames, and their messages go with them.
    faults:
      - {name: lossy, from: n1, to: n2, match: {type: data}, loss: 1%}
    expect: {kind: exit, node: n2, output: never arrived}

  - name: small-ring
    description: A perfect network, but bursts overrun the receiver's ring.
    rx_ring: {frames: 16, interval: 1ms}
    expect: {kind: exit, node: n2, output: never arrived}

  - name: reliable
    description: Reliable Delivery survives the small ring, loss, reordering and delay.
    rx_ring: {frames: 16, interval: 1ms}
    faults:
      - {name: lossy, loss: 1%}
      - {name: shuffled, reorder: 5%, gap: 3}
      - {name: slow, delay: 200us}
    workload:
      commands:
        - {node: n2, run: [./multivisend, -r]}
        - {node: n1, run: [./multivisend, -r, n2]}
