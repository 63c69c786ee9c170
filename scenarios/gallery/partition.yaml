# When the network splits for longer than a transport will retry, every end must
# be told, or the job hangs. A user of NCCL reported every rank waiting for ever.
# The workload fails with "timeout" if any end waits longer than twice the peer
# timeout and a second, or is left with a descriptor.
#
#   vianet run partition          all the cases
#   vianet run partition --live   on real namespaces
name: partition
description: The network splits in two. Does every end finish, or hear of the break in time?

nodes: 4
workload: {name: heartbeat, pattern: all-to-all, count: 80, interval: 20ms}
faults:
  - {name: split, at: 1s, for: 500ms, partition: [[n1, n2], [n3, n4]]}

cases:
  - name: unreliable
    description: Messages sent during a short split are lost.
    workload: {reliability: unreliable}
    expect: message-lost

  - name: heals
    description: Reliable Delivery outlasts it, and delivers all of them in order.

  - name: stays
    description: The split outlasts the peer timeout, and each end across it is told.
    faults:
      - {name: split, at: 1s, partition: [[n1, n2], [n3, n4]]}
    workload: {peer_timeout: 1s}
    expect: {kind: connection-lost, output: ends were told of a break}
