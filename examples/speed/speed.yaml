# The measurements of docs/performance.md.
#
#   vianet run examples/speed/speed.yaml --live --nic emu
description: Latency, bandwidth and rates between two nodes, on Reliable Delivery.
workload: {name: stream, size: 64KiB, count: 5000}
cases:
  - {name: latency, workload: {name: pingpong, size: 64, count: 30000}}
  - {name: latency-lossy, workload: {name: pingpong, size: 64, count: 30000}, faults: [{loss: 1%}]}
  - {name: bandwidth}
  - {name: bandwidth-lossy, faults: [{loss: 5%}]}
  - {name: messages, workload: {size: 64, count: 200000}}
  - {name: connections, workload: {name: csconn, threads: 1, connections: 3000}}
