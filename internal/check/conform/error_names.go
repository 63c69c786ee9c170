package conform

import "github.com/vianet/vianet/via"

var nameErrors = []test{
	{name: "NSInitErr", run: func(t *fixture) {
		is(errOf(t.closed().nic.OpenNames()), via.ErrInvalidParameter)
		is(errOf(t.nic.OpenNames(via.Host{Addr: nowhere})), via.ErrInvalidParameter)
	}},
	{name: "NSShutdownErr", run: func(t *fixture) {
		shutDown, orphan := t.deadNames()
		is(shutDown.Close(), via.ErrNameService)
		is(orphan.Close(), via.ErrInvalidParameter)
	}},
	{name: "NSNameParamErr", run: func(t *fixture) {
		_, orphan := t.deadNames()
		is(errOf(orphan.Lookup(t.Name())), via.ErrInvalidParameter)
		is(errOf(must(t.nic.OpenNames()).Lookup("")), via.ErrInvalidParameter)
	}},
	{name: "NSNameSvcErr", run: func(t *fixture) {
		shutDown, _ := t.deadNames()
		is(errOf(shutDown.Lookup(t.Name())), via.ErrNameService)
		is(errOf(must(t.nic.OpenNames()).Lookup(t.Name()+"0")), via.ErrNameService)
	}},
	{name: "NSAddrParamErr", run: func(t *fixture) {
		_, orphan := t.deadNames()
		is(errOf(orphan.Name(t.nic.Addr())), via.ErrInvalidParameter)
	}},
	{name: "NSAddrSvcErr", run: func(t *fixture) {
		shutDown, _ := t.deadNames()
		is(errOf(shutDown.Name(t.nic.Addr())), via.ErrNameService)
		is(errOf(must(t.nic.OpenNames()).Name(nowhere)), via.ErrNameService)
	}},
}

// deadNames returns two name services that once knew this node.
func (t *fixture) deadNames() (shutDown, orphan *via.NameService) {
	open := func(on *fixture) *via.NameService { return must(on.nic.OpenNames(t.Hosts()...)) }
	services := dead(t, open, (*via.NameService).Close)
	return services[0], services[1]
}
