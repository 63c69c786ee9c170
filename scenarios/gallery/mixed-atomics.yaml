# Every node adds its number ten times to a counter on n1. RDMA moves bytes, but
# an addition has to read them, so raw operands from another kind of machine give
# a wrong sum and no error. Typed operations convert them first.
#
#   vianet run mixed-atomics                                            all the cases
#   vianet run mixed-atomics --case long-double-typed --set arch=i386   n1 is another machine
#   vianet run mixed-atomics --live                                     on real namespaces
#   vianet scenarios mixed-atomics > my.yaml                            a copy to edit
name: mixed-atomics
description: Unlike machines add to one counter. When is the sum wrong, and what cures it?

nodes: 2                # x86-64, unless a case gives another arch
workload: {name: mixed-atomics, variant: raw}

cases:
  - name: alike
    description: Between machines of one kind, raw operands are right.
    workload: {type: long-double}

  - name: byte-order
    description: n1 reads a big-endian 2 as 2^57.
    nodes: {n2: {arch: ppc64}}
    workload: {type: int64}
    expect: {kind: wrong-data, output: big-endian int64}

  - name: long-double
    description: Byte order and size agree, but n1 reads an IEEE quad as x87.
    nodes: {n2: {arch: aarch64}}
    workload: {type: long-double}
    expect: {kind: wrong-data, output: IEEE quad}

  - name: byte-order-typed
    description: Typed integers add up across all four kinds of machine.
    nodes: &mixed {n2: {arch: ppc64}, n3: {arch: aarch64}, n4: {arch: i386}}
    workload: {variant: typed, type: int64}

  - name: long-double-typed
    description: So do four formats of long double.
    nodes: *mixed
    workload: {variant: typed, type: long-double}
