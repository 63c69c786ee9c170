# A sender that answers a loss by starting its message again makes no progress
# once a message is longer than the gap between losses. The link stays full all
# the while. RoCE NICs did this in 2016.
#
#   vianet run go-back-0          all the cases
#   vianet run go-back-0 --live   on real namespaces
name: go-back-0
description: One frame in 256 is lost. Why does a 4 MiB message never arrive?

nodes: 2
workload: {name: go-back-0, size: 4MiB, variant: restart}   # in pieces of 1 KiB

cases:
  - name: clean
    description: With no loss the bug hides.

  - name: lossy
    description: Each loss restarts the message, and another comes before its end.
    faults: &lossy
      - {name: one-in-256, from: n1, match: {type: data, every: 256}, drop: true}
    expect: {kind: timeout, output: never got past piece}

  - name: cured
    description: Resending only what is missing costs one piece for each loss.
    faults: *lossy
    workload: {variant: fixed}
