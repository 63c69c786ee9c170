name: faults
description: One of each kind of fault.
shape: ring
nodes: 4
link: {rate: 1gbit}
workload: {name: multivisend, threads: 8, messages: 40, size: 1KiB, reliability: unreliable}
faults:
  - {name: lossy, from: n1, match: {type: data, seq: 17}, drop: true}
  - {name: shuffled, link: [s1, s2], match: {type: data, seq: 200}, reorder: 100%}
  - {name: cut, down: [s3, s4], at: 500us, for: 200us, period: 1ms}
  - {name: frozen, pause: n4, at: 1ms, for: 1ms}
  - {name: never, crash: n3, at: 1h}
timeout: 2h
