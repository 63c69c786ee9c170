# A link that keeps going down tests a transport's timers: they must neither give
# up early nor back off so far that they miss the times when it is up. The
# workload fails with "timeout" if any end waits longer than twice the peer
# timeout and a second, or is left with a descriptor.
#
#   vianet run flapping-link                               all the cases
#   vianet run flapping-link --case reliable --repeat 20   on other seeds
#   vianet run flapping-link --live                        on real namespaces
name: flapping-link
description: A link is down a third of the time. Do messages survive, or is a break reported?

nodes: 2
workload: {name: heartbeat, pattern: ring, count: 60, interval: 20ms}
faults:
  - {name: flap, at: 200ms, for: 100ms, period: 300ms, down: [n2, s1]}

cases:
  - name: unreliable
    description: Each outage loses the messages sent during it.
    workload: {reliability: unreliable}
    expect: message-lost

  - name: reliable
    description: Reliable Delivery resends them when the link is back.

  - name: long-outage
    description: One outage outlasts the peer timeout, and all four ends are told.
    faults:
      - {name: flap, at: 1s, for: 5s, period: 6s, down: [n2, s1]}
    workload: {peer_timeout: 1s}
    expect: {kind: connection-lost, output: 4 of 4 ends were told of a break}
