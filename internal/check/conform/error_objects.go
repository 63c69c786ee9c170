package conform

import (
	"errors"

	"github.com/vianet/vianet/nic"
	"github.com/vianet/vianet/via"
)

var objectErrors = []test{
	// A device that cannot carry VI frames stands for a name that no device has.
	{name: "OpenNicErr", run: func(t *fixture) {
		device := &narrowDevice{Device: must(t.OpenDevice())}
		is(errOf(t.OpenOn(device, via.Config{})), via.ErrInvalidParameter)
		equal("the refused device was closed", device.closed, true)
	}},
	{name: "CloseNicErr", run: func(t *fixture) { is(t.closed().nic.Close(), via.ErrInvalidParameter) }},
	{name: "QueryNicErr", run: func(t *fixture) {
		closed := t.closed().nic
		is(errOf(closed.Attributes()), via.ErrInvalidParameter)
		is(errOf(closed.Discover()), via.ErrInvalidParameter)
	}},
	{name: "ErrorCallbackErr", run: func(t *fixture) {
		closed := t.closed().nic
		is(closed.OnError(t.errors.Put), via.ErrInvalidParameter)
		is(closed.OnError(nil), via.ErrInvalidParameter)
	}},
	{name: "CreatePtagErr", run: func(t *fixture) { is(errOf(t.closed().nic.NewTag()), via.ErrInvalidParameter) }},
	{name: "DestroyPtagErr", run: func(t *fixture) { refusesAll(t.deadTags(), (*via.Tag).Destroy) }},
	// A tag is in use for as long as any VI or region has it, however it came by it.
	{name: "DestroyPtagUseErr", run: func(t *fixture) {
		tag, e, region := must(t.nic.NewTag()), t.idle(), t.register(make([]byte, small))
		ok(e.change(func(a *via.VIAttributes) { a.Tag = tag }))
		is(tag.Destroy(), via.ErrResource)
		ok(region.SetAttributes(via.MemAttributes{Tag: tag}))
		ok(e.Destroy())
		is(tag.Destroy(), via.ErrResource)
		other := must(t.nic.Register(make([]byte, small), via.MemAttributes{Tag: tag}))
		ok(region.SetAttributes(via.MemAttributes{Tag: t.tag}))
		is(tag.Destroy(), via.ErrResource)
		ok(other.Deregister())
		ok(tag.Destroy())
	}},
	{name: "RegisterMemErr", run: func(t *fixture) {
		is(errOf(t.nic.Register(nil, via.MemAttributes{Tag: t.tag})), via.ErrInvalidParameter)
		is(errOf(t.closed().nic.Register(make([]byte, small), via.MemAttributes{})), via.ErrInvalidParameter)
		for _, tag := range t.unusableTags() {
			is(errOf(t.nic.Register(make([]byte, small), via.MemAttributes{Tag: tag})), via.ErrInvalidTag)
		}
	}},
	{name: "DeregisterMemErr", run: func(t *fixture) { refusesAll(t.deadRegions(), (*via.Region).Deregister) }},
	{name: "QueryMemErr", run: func(t *fixture) { refusesAll(t.deadRegions(), onlyErr((*via.Region).Attributes)) }},
	{name: "SetMemAttrErr", run: func(t *fixture) {
		refusesAll(t.deadRegions(), func(region *via.Region) error { return region.SetAttributes(via.MemAttributes{}) })
		region := t.register(make([]byte, small))
		for _, tag := range t.unusableTags() {
			is(region.SetAttributes(via.MemAttributes{Tag: tag, RDMAWrite: true}), via.ErrInvalidTag)
		}
		equal("the region's attributes", must(region.Attributes()), via.MemAttributes{Tag: t.tag})
	}},
	{name: "CreateViErr", run: func(t *fixture) {
		is(errOf(t.closed().nic.NewVI(via.VIAttributes{Reliability: t.level}, nil, nil)), via.ErrInvalidParameter)
		for _, cq := range append(t.deadCQs(), t.loopback().newCQ()) {
			is(errOf(t.nic.NewVI(t.attributes(), cq, nil)), via.ErrInvalidParameter)
			is(errOf(t.nic.NewVI(t.attributes(), nil, cq)), via.ErrInvalidParameter)
		}
	}},
	{name: "CreateViAttribErr", run: func(t *fixture) {
		t.refusesAttributes(func(a via.VIAttributes) error { return errOf(t.nic.NewVI(a, nil, nil)) })
	}},
	{name: "SetViAttrInvErr", run: func(t *fixture) {
		e := t.idle()
		t.refusesAttributes(e.SetAttributes)
		equal("the VI's attributes", must(e.Query()).Attributes, t.attributes())
	}},
	{name: "SetViAttrErr", run: func(t *fixture) {
		refusesAll(t.deadVIs(), func(vi *via.VI) error { return vi.SetAttributes(via.VIAttributes{Reliability: t.level}) })
		e := t.connected()
		is(e.change(func(a *via.VIAttributes) { a.Reliability = via.ReliableReception }), via.ErrInvalidState)
		is(e.change(func(a *via.VIAttributes) { a.MaxTransferSize = small }), via.ErrInvalidState)
		equal("the VI's attributes", must(e.Query()).Attributes, t.attributes())
	}},
	{name: "QueryViErr", run: func(t *fixture) { refusesAll(t.deadVIs(), onlyErr((*via.VI).Query)) }},
	{name: "DisconnectErr", run: func(t *fixture) { refusesAll(t.deadVIs(), (*via.VI).Disconnect) }},
	// A VI must exist and be idle.
	{name: "DestroyViParamErr", run: func(t *fixture) {
		refusesAll(t.deadVIs(), (*via.VI).Destroy)
		e := t.connected()
		is(e.Destroy(), via.ErrInvalidState)
		t.sync()
		t.both(func() { ok(e.Disconnect()) }, func() {
			e.lost()
			is(e.Destroy(), via.ErrInvalidState)
			ok(e.Disconnect())
		})
		ok(e.Destroy())
	}},
	// Even a completed descriptor must be dequeued first.
	{name: "DestroyViDescErr", run: func(t *fixture) {
		e := t.idle()
		in := e.recv(t.buffer(small))
		is(e.Destroy(), via.ErrInvalidState)
		ok(e.Disconnect())
		is(e.Destroy(), via.ErrInvalidState)
		e.received(in, via.ErrFlushed)
		out := e.send(t.buffer(small))
		is(e.Destroy(), via.ErrInvalidState)
		e.sent(out, via.ErrFlushed)
		ok(e.Destroy())
	}},
}

// narrowDevice has too small an MTU for any VI frame.
type narrowDevice struct {
	nic.Device
	closed bool
}

func (d *narrowDevice) Info() nic.Info {
	info := d.Device.Info()
	info.MTU = 16
	return info
}

func (d *narrowDevice) Close() error {
	d.closed = true
	return d.Device.Close()
}

// closed returns a handle that has been closed.
func (t *fixture) closed() *fixture {
	handle := t.loopback()
	ok(handle.nic.Close())
	return handle
}

// dead returns Go's two forms of a bad handle: an object that has been
// destroyed, and one whose NIC has been closed.
func dead[T any](t *fixture, create func(*fixture) T, destroy func(T) error) []T {
	handle := t.loopback()
	destroyed, orphan := create(t), create(handle)
	ok(errors.Join(destroy(destroyed), handle.nic.Close()))
	return []T{destroyed, orphan}
}

func (t *fixture) deadTags() []*via.Tag {
	return dead(t, func(on *fixture) *via.Tag { return must(on.nic.NewTag()) }, (*via.Tag).Destroy)
}

// unusableTags adds a live tag of another handle to the dead ones.
func (t *fixture) unusableTags() []*via.Tag { return append(t.deadTags(), t.loopback().tag) }

func (t *fixture) deadRegions() []*via.Region {
	return dead(t, func(on *fixture) *via.Region { return on.register(make([]byte, small)) }, (*via.Region).Deregister)
}

func (t *fixture) deadCQs() []*via.CQ { return dead(t, (*fixture).newCQ, (*via.CQ).Destroy) }

func (t *fixture) deadVIs() []*via.VI {
	return dead(t, func(on *fixture) *via.VI { return on.idle().VI }, (*via.VI).Destroy)
}

// refusesAll checks that a call takes each of the handles for an invalid parameter.
func refusesAll[T any](handles []T, call func(T) error) {
	for _, handle := range handles {
		is(call(handle), via.ErrInvalidParameter)
	}
}

// refusesAttributes checks that a call gives the right error for each kind of bad attribute.
func (t *fixture) refusesAttributes(call func(via.VIAttributes) error) {
	for _, level := range []via.Reliability{0, via.Unreliable | via.ReliableDelivery, 8} {
		is(call(via.VIAttributes{Reliability: level}), via.ErrInvalidReliability)
	}
	for _, size := range []int{-1, via.MaxTransferSize + 1} {
		is(call(via.VIAttributes{Reliability: t.level, MaxTransferSize: size}), via.ErrInvalidMTU)
	}
	for _, tag := range t.unusableTags() {
		is(call(via.VIAttributes{Reliability: t.level, Tag: tag}), via.ErrInvalidTag)
	}
	is(call(via.VIAttributes{Reliability: via.Unreliable, RDMARead: true}), via.ErrInvalidRDMARead)
}
