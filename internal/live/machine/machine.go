// Package machine makes nodes out of Linux namespaces, and starts programs in
// them. It runs in the supervisor, whose own network namespace holds the far
// end of every node's veth. Only descriptors keep the namespaces alive, so there
// is nothing to clean up.
package machine

const (
	// Interface is the name of every node's NIC.
	Interface = "eth0"
	// FirstIfindex is the index of the far end of the first node's veth; the
	// others follow. Lower ones may go to tunnels that the kernel puts in every
	// new namespace.
	FirstIfindex = 1000
)
