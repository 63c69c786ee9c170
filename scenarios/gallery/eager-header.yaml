# Sixteen ranks swap short messages through rings that they write by RDMA. A rank
# takes a slot as complete once the flags at its two ends agree. The job finishes
# on one node, and on four a rank reads a header of a type that nobody sent. Is it
# the network, or what the flags take for granted? Each case changes one thing.
#
#   vianet run eager-header                            all the cases
#   vianet run eager-header --set workload.ranks=8     a larger job
#   vianet run eager-header --live                     on real namespaces
#   vianet scenarios eager-header > my.yaml            a copy to edit
name: eager-header
description: 16 ranks pass on one node. Why does one read an unknown header on four?

nodes: 4
workload:
  name: eager-ring
  ranks: 4                  # on each node
  variant: flags
  placement: out-of-order   # a NIC places the ends of a write before its middle

# Each case overrides the keys above: maps merge, lists replace.
cases:
  - name: one-node
    description: All 16 ranks on one node, whose writes do not pass through its NIC.
    nodes: 1
    workload: {ranks: 16}

  - name: in-order
    description: Four nodes whose NICs place data in order. The flags are enough.
    workload: {placement: in-order}

  - name: four-nodes
    description: The flags agree before the middle is there, so old bytes pass for a header.
    expect: {kind: protocol, output: "header of unknown type [0-9]+ from rank [0-9]+"}

  - name: immediate
    description: Immediate data comes only when the whole write is in place.
    workload: {variant: immediate}
