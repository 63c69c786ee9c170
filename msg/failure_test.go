package msg_test

import (
	"errors"
	"testing"
	"time"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/base/queue"
	"github.com/vianet/vianet/internal/check/must"
	"github.com/vianet/vianet/msg"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/via"
)

// n4 is a leaf of the tree, which reaches the other ranks only through rank 1.
// That one makes no call until long after the rest must have heard.
func TestALostRankFailsEveryWaiter(t *testing.T) {
	const at, timeout = 50 * time.Millisecond, time.Second
	for name, rule := range map[string]faults.Rule{
		"crash":               {Crash: []string{"n4"}, At: at},
		"crash at the start":  {Crash: []string{"n4"}},
		"crash and restart":   {Crash: []string{"n4"}, At: at, For: at},
		"partition":           {Partition: [][]string{{"n4"}, {"n1", "n2", "n3", "n5", "n6"}}, At: at},
		"partition of a pair": {Partition: [][]string{{"n4"}, {"n3"}}},
	} {
		t.Run(name, func(t *testing.T) {
			rule.Name = "fault"
			config, failed := msg.Config{ConnectTimeout: timeout, NIC: via.Config{PeerTimeout: timeout}}, 0
			job{nodes: 6, config: config, rules: []faults.Rule{rule}}.pass(t, func(c *msg.Comm) {
				var err error
				switch c.Rank() {
				case 0:
					err = c.Barrier()
				case 1:
					c.Node().Sleep(20 * timeout)
					err = c.Send(0, 0, nil)
				case 2:
					err = c.Send(3, 1, make([]byte, 1<<16))
				default:
					_, err = c.Recv(msg.AnySource, 0, nil)
				}
				lost, ok := errors.AsType[*msg.LostError](err)
				want("lost", ok && lost.Rank == c.Rank(), true)
				want("in time", c.Rank() == 1 || c.Node().Now() < 2*timeout, true)
				wantError(c.Send(c.Rank(), 0, nil), err)
				failed++
			})
			want("all that live have failed", failed >= 5, true)
		})
	}
}

func TestALossAfterTheLastCallFailsTheRun(t *testing.T) {
	j := job{nodes: 2, rules: []faults.Rule{{Name: "crash", Crash: []string{"n2"}, At: time.Second}}}
	j.fail(t, node.ConnectionLost, "rank 0 lost rank 1 on n2", func(c *msg.Comm) {
		c.Node().Sleep(time.Duration(c.Rank()) * time.Minute)
	})
}

func TestRanksThatWaitForEachOtherAreADeadlock(t *testing.T) {
	job{nodes: 2}.fail(t, node.Deadlock, "rank 0 waits", func(c *msg.Comm) { must.Get(c.Recv(1-c.Rank(), 0, nil)) })
}

// pipe is a Channel through the memory that simulated nodes share.
type pipe struct {
	in, out *queue.Queue[[]byte]
	tamper  func(packet []byte) []byte
}

func (p pipe) Send(packet []byte) error {
	p.out.Push(p.tamper(append([]byte(nil), packet...)))
	return nil
}

func (p pipe) Receive() ([]byte, error) {
	if p.in.Len() == 0 {
		return nil, nil
	}
	return p.in.Pop(), nil
}

func piped(tamper func(packet []byte) []byte) job {
	queues := map[string]*queue.Queue[[]byte]{}
	named := func(name string) *queue.Queue[[]byte] {
		if queues[name] == nil {
			queues[name] = &queue.Queue[[]byte]{}
		}
		return queues[name]
	}
	return job{nodes: 2, config: msg.Config{Channel: func(p msg.Pair) (msg.Channel, error) {
		return pipe{named(p.Local), named(p.Remote.Discriminator), tamper}, nil
	}}}
}

// The pipe takes no time, so a packet would overtake the data that it announces.
func TestARendezvousWaitsForItsDataOnAnotherChannel(t *testing.T) {
	piped(func(packet []byte) []byte { return packet }).pass(t, func(c *msg.Comm) {
		buffer := make([]byte, 50_000)
		if c.Rank() == 0 {
			must.Do(c.Send(1, 0, noise(1, len(buffer))))
			return
		}
		must.Get(c.Recv(0, 0, buffer))
		want("intact", string(buffer) == string(noise(1, len(buffer))), true)
	})
}

func TestBadPacketsAreErrors(t *testing.T) {
	set := func(offset int, value byte) func([]byte) []byte {
		return func(packet []byte) []byte {
			packet[offset] = value
			return packet
		}
	}
	for problem, tamper := range map[string]func([]byte) []byte{
		"read a header of unknown type 172":                set(0, 172),
		"read a header of unknown type 0":                  set(0, 0),
		"got a step of a rendezvous that is not under way": set(0, 4),
		"got credits that it had not spent":                set(1, 1),
		"got a malformed step of a rendezvous":             func(packet []byte) []byte { return packet[:20] },
		"got a packet of 3 bytes":                          func(packet []byte) []byte { return packet[:3] },
	} {
		piped(tamper).fail(t, node.Protocol, "rank 0 "+problem+" from rank 1 on n2", func(c *msg.Comm) {
			if c.Rank() == 1 {
				must.Do(c.Send(0, 0, make([]byte, 2000)))
			}
		})
	}
}

func TestCollectivesThatDifferAreErrors(t *testing.T) {
	for name, other := range map[string]func(*msg.Comm) error{
		"call":      (*msg.Comm).Barrier,
		"length":    func(c *msg.Comm) error { return msg.Allreduce(c, make([]int64, 9000), msg.Sum) },
		"type":      func(c *msg.Comm) error { return msg.Allreduce(c, []float64{0}, msg.Sum) },
		"operation": func(c *msg.Comm) error { return msg.Allreduce(c, []int64{0}, msg.Max) },
	} {
		t.Run(name, func(t *testing.T) {
			var errs [2]error
			job{nodes: 2}.pass(t, func(c *msg.Comm) {
				if c.Rank() == 0 {
					errs[0] = msg.Allreduce(c, []int64{0}, msg.Sum)
				} else {
					errs[1] = other(c)
				}
			})
			// The first to see it returns, so the other may only see it go.
			want("both fail", errs[0] != nil && errs[1] != nil, true)
			wantError(errors.Join(errs[:]...), msg.ErrMismatch)
		})
	}
	job{nodes: 2}.fail(t, node.Misuse, "one has returned and the other is in a collective", func(c *msg.Comm) {
		if c.Rank() == 1 {
			_ = c.Barrier()
		}
	})
}

func TestAMessageWithNoReceiveFailsTheRun(t *testing.T) {
	sends := func(from, to int) func(*msg.Comm) {
		return func(c *msg.Comm) {
			if c.Rank() == from {
				must.Do(c.Send(to, 7, nil))
			}
		}
	}
	job{nodes: 1}.fail(t, node.Misuse, "rank 0 returned without receiving a message with tag 7 from rank 0 on n1", sends(0, 0))
	job{nodes: 4}.fail(t, node.Misuse, "rank 0 returned without receiving a message with tag 7 from rank 1 on n2", sends(1, 0))
	job{nodes: 4}.fail(t, node.Misuse, "rank 3 returned without receiving a message with tag 7 from rank 2 on n3", sends(2, 3))

	// The tree does not join these two, so every rank has returned before the message comes.
	slow := faults.Rule{Name: "slow", From: []string{"n4"}, To: []string{"n3"}, Delay: new(time.Second)}
	job{nodes: 4, rules: []faults.Rule{slow}}.fail(t, node.Misuse, "1 message had no receive", sends(3, 2))
}

func TestWrongCallsFailOnlyThemselves(t *testing.T) {
	job{nodes: 1}.pass(t, func(c *msg.Comm) {
		spent := c.StartSend(0, 0, nil)
		must.Get(spent.Wait())
		reusing := c.StartRecv(0, 0, nil)
		for _, err := range []error{
			c.Send(1, 0, nil), c.Send(0, msg.AnyTag, nil), errOf(c.Recv(-2, 0, nil)), errOf(c.Recv(0, -2, nil)),
			errOf(c.SendRecv(1, 0, nil, 0, 0, nil)), errOf(spent.Wait()), errOf(msg.Request{}.Wait()),
			msg.Broadcast(c, 1, []byte{}), msg.Allreduce(c, []byte{}, 0),
		} {
			wantError(err, msg.ErrInvalid)
		}
		must.Get(reusing.Wait())
	})
	job{nodes: 1}.fail(t, node.Misuse, "without a Wait for 32768 of its requests", func(c *msg.Comm) {
		for range msg.MaxRequests {
			c.StartRecv(0, 0, nil)
		}
		wantError(c.Send(0, 0, nil), msg.ErrInvalid)
	})
}

func TestBadConfigsAreRefused(t *testing.T) {
	for _, config := range []msg.Config{{Ranks: -1}, {Ranks: msg.MaxRanks + 1}, {Credits: 3}, {EagerLimit: -1}, {ConnectTimeout: -1}} {
		job{nodes: 1, config: config}.fail(t, node.Error, "msg: invalid call", func(*msg.Comm) {})
	}
	job{nodes: 2}.succeed(t, func(n *node.Node) error {
		wantError(ranksOf(msg.Config{Ranks: 1 + n.Index()}, func(*msg.Comm) {})(n), msg.ErrMismatch)
		return nil
	})
}

func TestACollectiveWithNoRequestLeftCanBeCalledAgain(t *testing.T) {
	job{nodes: 1, config: msg.Config{Ranks: 2}}.pass(t, func(c *msg.Comm) {
		receives := make([]msg.Request, msg.MaxRequests-1)
		for i := range receives {
			receives[i] = c.StartRecv(c.Rank(), 0, nil)
		}
		for _, err := range []error{c.Barrier(), msg.Broadcast(c, 0, []byte{}), msg.Allreduce(c, []byte{}, msg.Sum)} {
			wantError(err, msg.ErrInvalid)
		}
		for _, receive := range receives {
			must.Do(c.Send(c.Rank(), 0, nil))
			must.Get(receive.Wait())
		}
		must.Do(c.Barrier())
	})
}

// brokenChannel fails in the directions that have an error.
type brokenChannel struct{ send, receive error }

func (b brokenChannel) Send([]byte) error        { return b.send }
func (b brokenChannel) Receive() ([]byte, error) { return nil, b.receive }

func TestAChannelsOwnErrorIsReported(t *testing.T) {
	cause := errors.New("a bad checksum")
	for _, channel := range []brokenChannel{{send: cause}, {receive: cause}} {
		config := msg.Config{Channel: func(msg.Pair) (msg.Channel, error) { return channel, nil }}
		job{nodes: 2, config: config}.fail(t, node.ConnectionLost, cause.Error(), func(*msg.Comm) {})
	}
}

// n2 starts again with the first job, while n1 waits to begin the second.
func TestARestartedNodeCannotJoinALaterJob(t *testing.T) {
	j := job{nodes: 2, rules: []faults.Rule{{Name: "restart", Crash: []string{"n2"}, At: time.Second, For: time.Second}}}
	j.succeed(t, func(n *node.Node) error {
		must.Do(ranksOf(j.config, func(c *msg.Comm) {
			_, lost := errors.AsType[*msg.LostError](c.Barrier())
			want("lost", lost, n.Restarts() > 0)
		})(n))
		n.Sleep(time.Duration(n.Index()) * 2 * time.Second)
		return msg.Run(n, j.config, (*msg.Comm).Barrier)
	})
}
