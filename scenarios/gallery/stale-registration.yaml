# n1 copies tiles of n2's matrix, each into a fresh array that it then frees. The
# next array gets the same address and other pages. A registration cache that
# misses the unmapping has the NIC write to the old pages, and report success.
#
#   vianet run stale-registration                       all the cases
#   vianet run stale-registration --set link.delay=50us what round trips cost element-wise copies
#   vianet run stale-registration --live                on real namespaces
#   vianet scenarios stale-registration > my.yaml       a copy to edit
name: stale-registration
description: Bulk copies report success and leave old data. Why do slow ones work?

nodes: 2
workload: {name: stale-registration, variant: stale}

cases:
  - name: contiguous
    description: The second tile goes to the pages of the first array, which was freed.
    workload: {copy: contiguous}
    expect: &stale {kind: wrong-data, node: n1, output: tile 2 reported success}

  - name: strided
    description: A copy row by row uses the same registration, and goes the same way.
    workload: {copy: strided}
    expect: *stale

  - name: element-wise
    description: Single elements go through a bounce buffer, at a round trip each.
    workload: {copy: element-wise}

  - name: contiguous-cured
    description: The default cache drops a registration when its memory is freed.
    workload: {copy: contiguous, variant: invalidating}

  - name: strided-cured
    description: That cures the strided copy too.
    workload: {copy: strided, variant: invalidating}
