name: mpi
description: Four nodes whose TCP is lost, reordered and delayed.
nodes: 4
link: {rate: 1gbit, delay: 20us}
faults:
  - {name: lossy, match: {proto: tcp}, loss: 1%, reorder: 2%}
