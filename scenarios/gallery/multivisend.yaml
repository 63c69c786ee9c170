# Many threads send on one VI, and every message must arrive once, intact and in
# its thread's order. That holds on loopback, yet can fail over Ethernet. Is it a
# race between the threads, or does the network lose frames? Each case changes
# one thing to find out.
#
#   vianet run multivisend                         all the cases
#   vianet run multivisend --case lossy --seed 7   one case, other frames lost
#   vianet run multivisend --live                  on real namespaces
#   vianet scenarios multivisend > my.yaml         a copy to edit
name: multivisend
description: 64 threads share one VI. Which networks lose their messages, and what cures it?

nodes: 2
workload:
  name: multivisend
  threads: 64
  messages: 32              # from each thread
  reliability: unreliable   # a lost frame is never sent again

# Each case overrides the keys above: maps merge, lists replace.
cases:
  - name: loopback
    description: Both ends on one node, with no network between them.
    nodes: 1

  - name: clean
    description: Healthy Ethernet. The threads alone break nothing.

  - name: lossy
    description: The network loses frames, and their messages go with them.
    faults:
      - {name: lossy, from: n1, to: n2, match: {type: data}, loss: 1%}
    expect: message-lost

  - name: small-ring
    description: A perfect network, but bursts overrun the receiver's ring.
    rx_ring: {frames: 16, interval: 1ms}   # what comes faster is lost
    expect: message-lost

  - name: reliable
    description: Reliable Delivery survives the small ring, loss, reordering and delay.
    rx_ring: {frames: 16, interval: 1ms}
    faults:
      - {name: lossy, loss: 1%}   # both directions, acknowledgements too
      - {name: shuffled, reorder: 5%, gap: 3}
      - {name: slow, delay: 200us}
    workload: {reliability: reliable-delivery}
