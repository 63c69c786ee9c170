# A connect reply tells the receiver which message comes first. If a second one
# turns up in mid-stream and is obeyed, the receiver waits for a message that the
# sender has long forgotten. UCX's UD transport hung this way in 2016.
#
#   vianet run late-connect-reply                             all the cases
#   vianet hunt late-connect-reply --case clean -o bug.yaml   find the fault without being told
#   vianet replay bug.yaml                                    and explain it
name: late-connect-reply
description: A copy of the connect reply comes late. Why does the stream hang?

nodes: 2
workload: {name: late-connect-reply, count: 8, interval: 100ms, variant: rewind}

cases:
  - name: clean
    description: On a network that keeps order the bug hides.

  - name: late
    description: The receiver asks again and is answered. Then the first reply comes, and rewinds it.
    faults: &late     # a VI drops a frame's copy, so it takes a delay to make two replies
      - {name: late-reply, from: n1, match: {type: data, seq: 0}, hold: 650ms}
    expect: {kind: timeout, output: the receiver waits for message 0}

  - name: cured
    description: Once the handshake is over, a reply changes nothing.
    faults: *late
    workload: {variant: fixed}
