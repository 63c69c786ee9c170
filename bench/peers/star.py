"""star.py HOSTS times how long Mininet takes to start and stop a star on a kernel bridge."""

import json
import sys
import time

import mininet.net
from mininet.nodelib import LinuxBridge
from mininet.topo import SingleSwitchTopo

# fixLimits writes settings of the whole machine, even from inside a namespace.
mininet.net.fixLimits = lambda: None

began = time.monotonic()
net = mininet.net.Mininet(topo=SingleSwitchTopo(int(sys.argv[1])), switch=LinuxBridge, controller=None)
net.start()
up = time.monotonic() - began

first, last = net.hosts[0], net.hosts[-1]
if " 1 received" not in first.cmd("ping -c1 -w5", last.IP()):
    sys.exit("the star carries no traffic")

began = time.monotonic()
net.stop()
print(json.dumps({"seconds": up + time.monotonic() - began}))
