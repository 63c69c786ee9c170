# Each node puts into its neighbour's window and gets from it, between fences.
# Where a window has one copy, the program needs no In or Out. Where loads and
# stores have a private copy, each missing or misplaced call gives wrong data.
# The checker finds all three mistakes even where they do no harm.
#
#   vianet run window-sync                                  all the cases
#   vianet run window-sync --set workload.memory=separate   the first case goes wrong too
#   vianet run window-sync --live                           on real namespaces
#   vianet scenarios window-sync > my.yaml                  a copy to edit
name: window-sync
description: A one-sided program works on coherent memory. What breaks where it is not?

nodes: 3
workload: {name: window-sync, memory: separate}

cases:
  - name: unified
    description: With one copy of each window, a program without In or Out passes.
    workload: {variant: unsynchronized, memory: unified}

  - name: no-in
    description: The put reached the public copy, and the load reads the private one.
    workload: {variant: load-without-in}
    expect: {kind: wrong-data, output: a load did not see}

  - name: no-out
    description: The store reached the private copy, and the get reads the public one.
    workload: {variant: get-without-out}
    expect: {kind: wrong-data, output: a get did not see}

  - name: erased
    description: An Out of the whole window writes old private bytes over a put.
    workload: {variant: put-erased}
    expect: {kind: wrong-data, output: a load did not see}

  - name: no-in-checked
    description: The checker names the mistake, on windows where it does no harm.
    workload: {variant: load-without-in, memory: unified, check: "on"}
    expect: {kind: misuse, output: load without In}

  - name: no-out-checked
    description: The checker names the missing Out.
    workload: {variant: get-without-out, memory: unified, check: "on"}
    expect: {kind: misuse, output: get without Out}

  - name: erased-checked
    description: The checker names the Out that would erase a put.
    workload: {variant: put-erased, memory: unified, check: "on"}
    expect: {kind: misuse, output: put erased by Out}

  - name: synchronized
    description: With In and Out in their places the data is right, and the checker is silent.
    workload: {variant: synchronized, check: "on"}
