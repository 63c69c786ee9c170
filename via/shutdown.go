package via

import "time"

// Shutdown is Close for a process that is exiting. It first gives the sends that
// have been posted up to the timeout to complete.
//
// From the start no handler is called, and peers cannot reach this process's
// memory, which may be gone. Their messages, RDMA and atomics are not acknowledged,
// so on a reliable VI they fail with ErrFlushed when the NIC closes. Two NICs that
// shut down together do not wait for each other.
func (n *NIC) Shutdown(timeout time.Duration) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closing = true
	n.handlers.cancel()
	n.endpoint.RefuseMessages()
	n.placement.finish()
	n.flush()
	n.await(&n.engine.drained, n.deadline(timeout), "its sends to complete", n.allSent)
	return n.close()
}

func (n *NIC) allSent() bool {
	for e := n.vis.Front(); e != nil; e = e.Next() {
		if e.Value.(*VI).stillSending() {
			return false
		}
	}
	return true
}

// stillSending reports whether waiting can bring the send queue any further.
func (vi *VI) stillSending() bool {
	q := &vi.send
	if vi.conn == nil || !vi.conn.Refused() {
		return q.pending(0) != nil
	}
	// No response can come now, so only acknowledgements are worth waiting for.
	return q.issued > 0 && !q.pending(q.issued-1).acked
}
