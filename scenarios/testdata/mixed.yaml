seed: 3
cases:
- {name: clean, workload: pingpong}
- {name: lossy, seed: 4, workload: {name: csconn, threads: 2}, faults: [{name: lossy, loss: {rate: 1%, burst: 4}}, {delay: 1ms}]}
