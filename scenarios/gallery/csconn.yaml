# Many threads connect to one server, exchange a message and disconnect. That
# holds on loopback, yet connections can time out over Ethernet. Is it a race in
# the server, or a handshake that cannot survive a lost frame? Each case changes
# one thing to find out.
#
#   vianet run csconn                                  all the cases
#   vianet run csconn --set faults.lossy.loss=20%      a worse network
#   vianet run csconn --live                           on real namespaces
#   vianet scenarios csconn > my.yaml                  a copy to edit
name: csconn
description: 64 threads connect to one server. Why do some time out, and what cures it?

nodes: 2
workload:
  name: csconn
  threads: 64
  connections: 4        # by each thread, one after another
  connect_attempts: 1   # each handshake frame is sent once

# Each case overrides the keys above: maps merge, lists replace.
cases:
  - name: loopback
    description: Clients and server on one node, with no network between them.
    nodes: 1

  - name: clean
    description: Healthy Ethernet. The threads alone break nothing.

  - name: lossy
    description: One lost handshake frame leaves a client waiting until it times out.
    faults: &lossy      # the anchor lets the next case use the same rules
      - {name: lossy, loss: 5%}
    workload: {connect_timeout: 2s}   # only so as not to wait the usual 10 s
    expect: connect-timeout

  - name: retrying
    description: The default handshake resends its frames, and survives the same loss.
    faults: *lossy
    workload: {connect_attempts: null}   # null restores a key's default
