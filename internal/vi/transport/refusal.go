package transport

import (
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/sched"
)

// refusing is the sequence number of an Ack or Probe whose sender will take no more data.
const refusing wire.Seq = 1

// RefuseMessages makes every connection go on sending, but deliver only responses.
// Anything else is not acknowledged, so its sender never takes it for stored.
func (e *Endpoint) RefuseMessages() { e.refuses = true }

// Refused reports whether a message has been refused. Nothing can be delivered
// after it, not even a response.
func (c *Conn) Refused() bool { return c.in.refused }

// refuse turns down the next frame, and with it all that follow.
func (c *Conn) refuse() {
	c.in.release(c.endpoint)
	c.in.refused, c.in.ackDue = true, true
}

// handleRefusal ends a connection on which neither end takes data, since each
// would wait for the other's acknowledgement.
func (c *Conn) handleRefusal(now sched.Time) {
	if c.state != open || !c.endpoint.refuses {
		return
	}
	handler := c.handler
	c.Close(now, wire.Asked)
	handler.Ended(now, Disconnected, wire.Asked)
}
