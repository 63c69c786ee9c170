package via

import "time"

// Shutdown is Close for a process that is exiting. It first gives the sends that
// have been posted up to the timeout to complete.
//
// From the start no handler is called, and incoming messages and RDMA Writes are
// acknowledged but not stored: the memory that they are meant for may be gone,
// and two processes that exit together must not wait for each other.
func (n *NIC) Shutdown(timeout time.Duration) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.leaving = true
	n.handlers.cancel()
	n.await(&n.driver.quiet, n.deadline(timeout), "its sends to complete", n.allSent)
	return n.close()
}

func (n *NIC) allSent() bool {
	for e := n.vis.Front(); e != nil; e = e.Next() {
		if e.Value.(*VI).send.pending(0) != nil {
			return false
		}
	}
	return true
}
