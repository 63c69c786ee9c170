package trace

// Counters count the frames between nodes. Sent and Duplicated together equal
// Delivered, Lost and the frames in flight, less the Unplanned ones that a driver lost.
type Counters struct {
	// Sent counts a broadcast once for each node that it is for.
	Sent uint64 `json:"sent"`
	// Delivered frames reached a node's NIC, which includes its agent.
	Delivered uint64 `json:"delivered"`
	// Dropped frames were lost to a rule.
	Dropped    uint64 `json:"dropped"`
	Duplicated uint64 `json:"duplicated"`
	Corrupted  uint64 `json:"corrupted"`
	// Reordered frames arrived after a later one, because of a reorder or a hold.
	Reordered uint64 `json:"reordered"`
	// Overflowed frames met a full queue or receive ring.
	Overflowed uint64 `json:"overflowed"`
	// Unplanned frames were lost because the emulator or the kernel fell behind.
	Unplanned uint64 `json:"unplanned"`
	// Retransmitted frames are the data and handshake frames of VI and TCP that are past their first attempt.
	Retransmitted uint64 `json:"retransmitted"`
	// Unroutable frames were addressed to no node, or are of a type that never
	// leaves its own.
	Unroutable uint64 `json:"unroutable,omitzero"`
	// Oversized frames were too long for a link's MTU.
	Oversized uint64 `json:"oversized,omitzero"`
}

// Lost returns how many frames were lost, for any reason.
func (c Counters) Lost() uint64 {
	return c.Dropped + c.Overflowed + c.Unplanned + c.Unroutable + c.Oversized
}

// Add adds the counts of other.
func (c *Counters) Add(other *Counters) {
	c.Sent += other.Sent
	c.Delivered += other.Delivered
	c.Dropped += other.Dropped
	c.Duplicated += other.Duplicated
	c.Corrupted += other.Corrupted
	c.Reordered += other.Reordered
	c.Overflowed += other.Overflowed
	c.Unplanned += other.Unplanned
	c.Retransmitted += other.Retransmitted
	c.Unroutable += other.Unroutable
	c.Oversized += other.Oversized
}

// NodeCounters say what became of the frames that one node sent, wherever that
// happened, and how many it received.
type NodeCounters struct {
	Counters
	Received uint64 `json:"received"`
}

// LinkCounters count one direction of a link.
type LinkCounters struct {
	// Frames and Bytes count what the link took.
	Frames uint64 `json:"frames"`
	Bytes  uint64 `json:"bytes"`
	// Overflowed and Oversized count what it refused.
	Overflowed uint64 `json:"overflowed"`
	Oversized  uint64 `json:"oversized,omitzero"`
}
