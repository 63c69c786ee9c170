# Eight nodes answer one at once, and their frames meet at one port of the switch.
# When its buffer is small most are lost, and a transport with slow timers then
# idles: TCP's goodput fell by 90% in a study of 2009.
#
#   vianet run incast          all the cases
#   vianet run incast --live   on real namespaces
name: incast
description: Eight senders share one small switch buffer. Does the goodput collapse?

nodes: 9
switches: [s1]
link: {rate: 100mbit, delay: 10us}
links:
  - {endpoints: [n1, s1], limit: 16}   # frames that the receiver's port can queue
  - [n2, s1]
  - [n3, s1]
  - [n4, s1]
  - [n5, s1]
  - [n6, s1]
  - [n7, s1]
  - [n8, s1]
  - [n9, s1]
workload: {name: stream, pattern: incast, size: 64KiB, count: 8}

cases:
  - name: deep-buffer
    description: A port that queues everything loses nothing, even on unreliable VIs.
    shape: star   # in place of the links above
    workload: {reliability: unreliable}

  - name: unreliable
    description: The small buffer overflows, and messages are lost.
    workload: {reliability: unreliable}
    expect: message-lost

  - name: reliable
    description: Reliable Delivery shrinks its windows, resends, and keeps the port busy.
    timeout: 10s   # the bound, with room for a busy machine; the wire needs 0.36 s
