# A requester cannot tell a lost request from a lost reply, so it retries both.
# An add must still run once, so the responder has to save its result and repeat
# it. Soft-RoCE failed to find that result in 2016.
#
#   vianet run double-atomic                             all the cases
#   vianet hunt double-atomic --case clean -o bug.yaml   find the fault without being told
#   vianet replay bug.yaml                               and explain it
name: double-atomic
description: The reply to a fetch-and-add is lost. Why is the counter too high?

nodes: 2
workload: {name: double-atomic, count: 8, variant: rerun}

cases:
  - name: clean
    description: With no loss the bug hides.

  - name: lost-request
    description: It also hides when the request is lost, since the retry is the first to arrive.
    faults:
      - {name: lost-request, from: n1, match: {type: data, seq: 3}, drop: true}

  - name: lost-reply
    description: The add has run, and the retry runs it again.
    faults: &reply
      - {name: lost-reply, from: n2, match: {type: data, seq: 3}, drop: true}
    expect: {kind: wrong-data, output: an add ran twice}

  - name: cured
    description: The responder knows the retry by its number, and repeats the saved result.
    faults: *reply
    workload: {variant: fixed}
