name: example
description: Un café perdu.
nodes: [a, b]
link: {rate: 1gbit, delay: 50us}
faults:
  - {name: lossy, from: a, loss: 0.5%}
  - {name: late, from: a, match: {type: data, seq: 0}, delay: 10ms}
workload:
  name: stream
  size: 4KiB
expect: timeout
