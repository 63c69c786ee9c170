package cluster

import (
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vianet/vianet/faults"
	"github.com/vianet/vianet/internal/device/packet"
	"github.com/vianet/vianet/internal/fabric"
	"github.com/vianet/vianet/internal/fabric/feed"
	"github.com/vianet/vianet/internal/live/control"
	"github.com/vianet/vianet/sched"
	"github.com/vianet/vianet/watch"
)

const (
	maxViewers = 16
	// A full feed's ring holds 20,000 frames of the usual largest size.
	fullRingBytes    = 32 << 20
	sampledRingBytes = 4 << 20
	// recountEvery is how often snapshots read the kernel's drop counters, which is slow for many nodes.
	recountEvery = time.Second
)

type viewers struct {
	mu    sync.Mutex
	count int
	// epoch is when the fabric's clock was zero. Viewers share it, so that their times
	// agree. The first takes it afresh, in case the machine's clock has been set.
	epoch time.Time
}

func (v *viewers) join() (epoch time.Time, joined bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.count == 0 {
		v.epoch = time.Now().Add(-sched.Real().Now().Sub(0))
	}
	joined = v.count < maxViewers
	if joined {
		v.count++
	}
	return v.epoch, joined
}

func (v *viewers) leave() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.count--
}

func (s *supervisor) watch(call *control.Call, options watch.Options) (watching, error) {
	if err := feed.Check(options); err != nil {
		return watching{}, err
	}
	epoch, joined := s.viewers.join()
	if !joined {
		return watching{}, fmt.Errorf("cluster %q has %d viewers already\n  hint: end a 'vianet top' or a 'vianet capture'", s.name, maxViewers)
	}
	size := fullRingBytes
	if options.Most != 0 {
		size = sampledRingBytes
	}
	file, memory, unmap, err := newShared(size)
	if err != nil {
		s.viewers.leave()
		return watching{}, err
	}
	ring := feed.NewRingWriter(memory, feed.NewSampler(options.Most))
	if options.Backpressure {
		ring = feed.NewLosslessWriter(memory)
	}
	detach := s.loop.Attach(ring, options)
	call.AnswerFiles = []*os.File{file}
	call.Then = func() {
		s.serveSnapshots(call.Conn)
		detach()
		_, _ = unmap(), file.Close() // neither fails for what newShared made
		s.viewers.leave()
	}
	return watching{Hosts: s.layout.Hosts, Epoch: epoch, RingBytes: size}, nil
}

// serveSnapshots returns when the viewer has hung up.
func (s *supervisor) serveSnapshots(conn *net.UnixConn) {
	encoder := gob.NewEncoder(conn)
	reply := snapshotReply{Snapshot: watch.Snapshot{Status: feed.Describe(s.layout)}}
	snapshot := &reply.Snapshot
	var counted time.Time
	for {
		if _, err := conn.Read(make([]byte, 1)); err != nil {
			return
		}
		do := s.loop.Do
		if time.Since(counted) >= recountEvery {
			do, counted = s.loop.DoCounted, time.Now()
		}
		err := do(func(f *fabric.Fabric, now sched.Time) error {
			feed.Snap(snapshot, f, now)
			return nil
		})
		snapshot.Name, snapshot.Seed = s.name, s.seed.Load()
		if err == nil {
			reply.Rules, err = json.Marshal(takeRules(&snapshot.Status))
		}
		reply.Pairs, snapshot.Pairs = feed.AppendPairs(reply.Pairs[:0], snapshot.Pairs), snapshot.Pairs[:0]
		if err != nil || encoder.Encode(&reply) != nil {
			return
		}
	}
}

// takeRules moves the rules themselves out of a status.
func takeRules(status *Status) []faults.Rule {
	rules := make([]faults.Rule, len(status.Rules))
	for i := range rules {
		rules[i], status.Rules[i].Rule = status.Rules[i].Rule, faults.Rule{}
	}
	return rules
}

func newShared(size int) (file *os.File, memory []byte, unmap func() error, err error) {
	if file, err = packet.SealedMemory("vianet-feed", size); err != nil {
		return nil, nil, nil, err
	}
	if memory, unmap, err = mapShared(file, size); err != nil {
		return nil, nil, nil, errors.Join(err, file.Close())
	}
	return file, memory, unmap, nil
}

// mapShared has every page made now, so that the forwarding loop meets no fault.
func mapShared(file *os.File, size int) (memory []byte, unmap func() error, err error) {
	memory, err = unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_POPULATE)
	return memory, func() error { return unix.Munmap(memory) }, os.NewSyscallError("mmap of a feed", err)
}
