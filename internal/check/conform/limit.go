package conform

import (
	"slices"

	"github.com/vianet/vianet/internal/vi/agent"
	"github.com/vianet/vianet/via"
)

// A Limit test reaches a limit and uses what it made. An Ov test goes one past it.
var limits = []test{
	{name: "CreatePtagLimit", run: func(t *fixture) {
		t.tag = last(create(t.limits().Tags-1, t.nic.NewTag)) // the fixture has one already
		t.connected().works()
	}},
	{name: "CreatePtagOv", run: func(t *fixture) {
		overflows(t.limits().Tags-1, t.nic.NewTag, (*via.Tag).Destroy)
		t.connected().works()
	}},
	{name: "CreateViLimit", run: func(t *fixture) {
		e := &end{VI: last(create(t.limits().VIs, t.newVI)), t: t}
		e.connect().works()
	}},
	{name: "CreateViOv", run: func(t *fixture) {
		e := t.connected()
		overflows(t.limits().VIs-1, t.newVI, (*via.VI).Destroy)
		e.works()
	}},
	{name: "CreateCQLimit", run: func(t *fixture) {
		most := t.limits()
		cq := last(create(most.CQs, func() (*via.CQ, error) { return t.nic.NewCQ(most.CQEntries) }))
		e := t.idleOn(nil, cq).connect()
		d := e.ready(large)
		e.do(t.message(pattern(1, large)))
		e.completedRecv(must(cq.Wait(waitTimeout)), d, nil)
	}},
	{name: "CreateCQOv", run: func(t *fixture) {
		is(errOf(t.nic.NewCQ(t.limits().CQEntries+1)), via.ErrResource)
		overflows(t.limits().CQs, func() (*via.CQ, error) { return t.nic.NewCQ(1) }, (*via.CQ).Destroy)
		t.connected().works()
	}},
	// The default limits on bytes are more than a test can allocate.
	{name: "RegisterMemOv", config: via.Config{Limits: via.Limits{RegionBytes: 1 << 16, RegisteredBytes: 1 << 20}}, run: func(t *fixture) {
		most := t.limits()
		memory := make([]byte, most.RegionBytes+1)
		register := func(size int64) func() (*via.Region, error) {
			return func() (*via.Region, error) { return t.nic.Register(memory[:size], via.MemAttributes{Tag: t.tag}) }
		}
		is(errOf(register(most.RegionBytes+1)()), via.ErrResource)
		for _, c := range []struct{ count, size int64 }{{int64(most.Regions), 1}, {most.RegisteredBytes / most.RegionBytes, most.RegionBytes}} {
			regions := overflows(int(c.count), register(c.size), (*via.Region).Deregister)
			is(errOf(register(1)()), via.ErrResource)
			for _, region := range regions {
				ok(region.Deregister())
			}
		}
		t.connected().works()
	}},
	// Live, each handle of the real NIC maps megabytes, so it is the loopback
	// device, which has the same agent, that is taken to the limit.
	{name: "OpenNicLimit", run: func(t *fixture) {
		open := func() (*via.NIC, error) { return t.OpenLoopback(via.Config{}) }
		handles := overflows(agent.MaxPorts, open, (*via.NIC).Close)
		a, b := t.on(handles[0]).idle(), t.on(last(handles)).idle()
		connectLocally(a, b)
		a.passes(b, pattern(1, large))
		for range 3 {
			t.another(via.Config{}).connected().works()
		}
	}},
}

func (t *fixture) newVI() (*via.VI, error) { return t.nic.NewVI(t.attributes(), nil, nil) }

func last[T any](values []T) T { return values[len(values)-1] }

func create[T any](count int, one func() (T, error)) []T {
	made := make([]T, count)
	for i := range made {
		made[i] = must(one())
	}
	return made
}

// overflows checks that there is room for just so many objects, and that
// destroying one makes room for just one. It returns those that are left.
func overflows[T any](room int, one func() (T, error), destroy func(T) error) []T {
	made := create(room, one)
	is(errOf(one()), via.ErrResource)
	ok(destroy(made[0]))
	made = append(slices.Delete(made, 0, 1), must(one()))
	is(errOf(one()), via.ErrResource)
	return made
}
