// Package via is a provider of the Virtual Interface Architecture, the ancestor
// of RDMA verbs, over any [nic.Device].
//
// A program opens a [NIC], registers memory with it, creates a [VI] and
// connects it to a peer's. It then posts each [Descriptor] to the VI's send or
// receive queue, and takes it back when it is done, by polling, by waiting,
// through a [CQ] or in a handler.
//
// Every method is safe for concurrent use. Objects that have been destroyed, or
// whose NIC has been closed, return [ErrInvalidParameter]. docs/via.md maps the
// calls of VIPL to this package, and lists the choices that it makes.
package via
