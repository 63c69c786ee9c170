package node_test

import (
	"errors"
	"testing"

	"github.com/vianet/vianet/internal/check/allocs"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/nic/emu"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/via"
)

// lateDriver is one whose run goes on for a while after a failure, as a live one does.
type lateDriver struct {
	sched.Scheduler
	atBarrier func()
}

func (d lateDriver) OpenDevice() (nic.Device, error)   { return d.OpenLoopback() }
func (d lateDriver) OpenLoopback() (nic.Device, error) { return emu.NewLoopback(d, 0).Open() }
func (d lateDriver) Exchange([]byte) [][]byte          { d.atBarrier(); return nil }
func (lateDriver) Log(string)                          {}
func (lateDriver) Metric(string, float64)              {}
func (lateDriver) Store([]byte)                        {}
func (lateDriver) Fail(*node.Failure)                  {}

// Otherwise a peer's lost connection could be reported in place of its cause.
func TestFailedProgramKeepsItsNICOpenUntilTheRunHasHeard(t *testing.T) {
	var handle *via.NIC
	state := errors.New("the program did not wait for the run")
	driver := lateDriver{sched.Real(), func() { _, state = handle.Attributes() }}
	node.Run(node.Config{Driver: driver, Hosts: []via.Host{{Name: "n1"}}}, func(n *node.Node) (err error) {
		handle, err = n.OpenNIC(via.Config{})
		return errors.Join(err, errors.New("the cause"))
	})
	if state != nil {
		t.Error(state)
	}
}

func TestClosedHandlesAreNotKept(t *testing.T) {
	const handles, size = 32, 1 << 20
	node.Run(node.Config{Driver: lateDriver{Scheduler: sched.Real()}, Hosts: []via.Host{{Name: "n1"}}}, func(n *node.Node) error {
		held := allocs.Held(func() {
			for range handles {
				handle, err := n.OpenNIC(via.Config{})
				testenv.Must(t, err)
				_, err = handle.Register(make([]byte, size), via.MemAttributes{})
				testenv.Must(t, errors.Join(err, handle.Close()))
			}
		})
		if held > handles*size/2 {
			t.Errorf("%d closed handles hold %d MiB", handles, held>>20)
		}
		return nil
	})
}
