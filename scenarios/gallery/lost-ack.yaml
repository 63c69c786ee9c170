# Each acknowledgement covers those before it, so losing one is harmless, unless
# it is the last. Then the sender resends until the receiver repeats it, which
# libfabric's rxd did not do.
#
#   vianet run lost-ack                             all the cases
#   vianet hunt lost-ack --case clean -o bug.yaml   find the fault without being told
#   vianet replay bug.yaml                          and explain it
name: lost-ack
description: The last acknowledgement is lost. Why does the sender resend for ever?

nodes: 2
workload: {name: lost-ack, count: 8, variant: ignore-duplicates}

cases:
  - name: clean
    description: With no loss the bug hides.

  - name: early-ack
    description: It also hides when the next acknowledgement makes up for the lost one.
    faults:
      - {name: early-ack, from: n2, match: {type: data, seq: 3}, drop: true}

  - name: last-ack
    description: The receiver ignores what it already has, and so never answers again.
    faults: &last     # the protocol's acknowledgements are data to the VI
      - {name: last-ack, from: n2, match: {type: data, seq: 7}, drop: true}
    expect: &endless {kind: timeout, output: 7 of 8 messages are acknowledged}

  - name: no-linger
    description: Half a cure. The receiver would answer, but has left.
    faults: *last
    workload: {variant: no-linger}
    expect: *endless

  - name: cured
    description: The receiver answers every duplicate, and stays until the sender is done.
    faults: *last
    workload: {variant: fixed}
