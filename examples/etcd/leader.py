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

# A leader that has lost its quorum steps down within its own term. One that is unseated goes straight to a
# later term. It takes the election timeout of 500 ms to get from the first state to the second.
end = time.monotonic() + seconds
while time.monotonic() < end:
    now = status()
    if now["raftTerm"] != first["raftTerm"]:
        sys.exit(f"UNSEATED: {leader} had a quorum in term {first['raftTerm']}, and was forced into term {now['raftTerm']}")
    if not leads(now):
        print(f"{leader} lost its quorum, and stepped down")
        sys.exit()
    time.sleep(0.1)
print(f"{leader} is still the leader")
