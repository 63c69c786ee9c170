"""check.py SECONDS NODE...

Adds numbers to a set for so long, on whichever server the Sentinels name as master. Once they agree on a
master, it must have every number that was acknowledged. A write that timed out may be there or not.
"""
import itertools
import socket
import sys
import time

REDIS, SENTINEL = 6379, 26379
seconds, nodes = float(sys.argv[1]), sys.argv[2:]
connections = {}


def read(stream):
    line = stream.readline().decode()
    kind, rest = line[:1], line[1:].strip()
    if kind in ("", "-"):
        raise OSError(rest)
    if kind == "*":
        return [read(stream) for _ in range(int(rest))]
    if kind == "$":
        return stream.read(int(rest) + 2).decode()[:-2]
    return rest


def ask(host, port, command):
    """Returns the reply, or None if there is none in time, or it is an error."""
    try:
        if (host, port) not in connections:
            connections[host, port] = socket.create_connection((host, port), timeout=0.3).makefile("rwb")
        stream = connections[host, port]
        stream.write(command.encode() + b"\r\n")
        stream.flush()
        return read(stream)
    except OSError:
        connections.pop((host, port), None)
        return None


def master_by(node):
    reply = ask(node, SENTINEL, "SENTINEL get-master-addr-by-name main")
    return reply and reply[0]


def agreed_master():
    named = {master_by(node) for node in nodes}
    master = named.pop()
    if master and not named and (ask(master, REDIS, "ROLE") or [""])[0] == "master":
        return master
    return None


def wait_for(result):
    while (value := result()) is None:
        time.sleep(0.1)
    return value


master = wait_for(agreed_master)
wait_for(lambda: (ask(master, REDIS, "INFO replication") or "").count("state=online") == len(nodes) - 1 or None)
print(f"writing for {seconds:g} s")  # the faults start here

acknowledged, sentinels = set(), itertools.cycle(nodes)
end = time.monotonic() + seconds
for number in itertools.count():
    if time.monotonic() > end:
        break
    if ask(master, REDIS, f"SADD numbers {number}"):
        acknowledged.add(str(number))
    else:
        master = master_by(next(sentinels)) or master
    time.sleep(0.05)

found = wait_for(lambda: (master := agreed_master()) and ask(master, REDIS, "SMEMBERS numbers"))
if lost := acknowledged - set(found):
    sys.exit(f"LOST {len(lost)} of {len(acknowledged)} acknowledged writes")
print(f"the master has all {len(acknowledged)} acknowledged writes")
