"""leader.py SECONDS LEADER MEMBER...

Makes LEADER the leader, and fails if it loses office within so long although it has kept its quorum.
"""
import sys
import time

from gateway import call, retry

seconds, leader, followers = float(sys.argv[1]), sys.argv[2], sys.argv[3:]


def status():
    return retry(lambda: call(leader, "maintenance/status", 1))


def leads(reply):
    return reply.get("leader") == reply["header"]["member_id"]


while not leads(first := status()):
    for member in followers:  # only the leader obeys
        call(member, "maintenance/transfer-leadership", 1, targetID=first["header"]["member_id"])
    time.sleep(0.1)
print(f"watching {leader} in term {first['raftTerm']}")  # the faults start here

# A read succeeds only if a quorum answers the leader, and a leader steps down by itself only after the
# election timeout without one. So one that loses office sooner after a read was unseated.
ELECTION_TIMEOUT = 0.5
end, had_quorum = time.monotonic() + seconds, float("-inf")
while (asked := time.monotonic()) < end:
    read = call(leader, "kv/range", 0.15, key="AA==")
    now = status()
    if not leads(now) or now["raftTerm"] != first["raftTerm"]:
        if time.monotonic() - had_quorum < 0.9 * ELECTION_TIMEOUT:
            sys.exit(f"UNSEATED: {leader} lost office while it had a quorum")
        print(f"{leader} lost office, but may have lost its quorum first")
        sys.exit()
    if read:
        had_quorum = asked
    time.sleep(0.1)
print(f"{leader} is still the leader")
