package supervisor

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/vianet/vianet/internal/device/shm"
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

func (s *supervisor) watch(call *control.Call, options watch.Options) (control.Feed, error) {
	if err := feed.Check(options); err != nil {
		return control.Feed{}, err
	}
	epoch, joined := s.viewers.join()
	if !joined {
		return control.Feed{}, fmt.Errorf("cluster %q has %d viewers already\n  hint: end a 'vianet top' or a 'vianet capture'", s.name, maxViewers)
	}
	size := fullRingBytes
	if options.Most != 0 {
		size = sampledRingBytes
	}
	file, memory, unmap, err := newShared(size)
	if err != nil {
		s.viewers.leave()
		return control.Feed{}, err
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
	return control.Feed{Hosts: s.layout.Hosts, Epoch: epoch, RingBytes: size}, nil
}

// serveSnapshots returns when the viewer has hung up.
func (s *supervisor) serveSnapshots(conn *net.UnixConn) {
	snapshot := watch.Snapshot{Status: feed.Describe(s.layout)}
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
			feed.Snap(&snapshot, f, now)
			return nil
		})
		snapshot.Name, snapshot.Seed = s.name, s.seed.Load()
		if err != nil || control.Send(conn, control.PackSnapshot(snapshot)) != nil {
			return
		}
	}
}

func newShared(size int) (file *os.File, memory []byte, unmap func() error, err error) {
	if file, err = shm.Create("vianet-feed", size); err != nil {
		return nil, nil, nil, err
	}
	if memory, unmap, err = shm.Map(file, size); err != nil {
		return nil, nil, nil, errors.Join(err, file.Close())
	}
	return file, memory, unmap, nil
}
