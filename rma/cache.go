package rma

import (
	"cmp"
	"container/list"
	"errors"

	"github.com/vianet/vianet/via"
)

// CacheStats counts what the registration cache has done.
type CacheStats struct {
	Hits, Misses int
	// Evictions made room for another registration, and Invalidations followed a Free.
	Evictions, Invalidations int
}

// CacheStats returns the counts since Open.
func (w *World) CacheStats() CacheStats { return w.cache.stats }

// cache keeps the registrations that were last used, by virtual address.
type cache struct {
	nic        *via.NIC
	capacity   int
	missUnmaps bool
	byAddress  map[uint64]*list.Element
	order      *list.List // of registration, the least recently used first
	stats      CacheStats
}

type registration struct {
	address uint64
	region  *via.Region
}

func newCache(nic *via.NIC, config Config) cache {
	return cache{
		nic: nic, capacity: cmp.Or(config.CacheEntries, 64), missUnmaps: config.MissUnmaps,
		byAddress: map[uint64]*list.Element{}, order: list.New(),
	}
}

// lookUp returns the registration of a mapping's address. Like a real cache, it
// cannot tell whether the same pages are still behind it.
func (c *cache) lookUp(m *mapping) (*via.Region, error) {
	if e := c.byAddress[m.address]; e != nil {
		c.stats.Hits++
		c.order.MoveToBack(e)
		return e.Value.(registration).region, nil
	}
	c.stats.Misses++
	for {
		region, err := (*via.Region)(nil), error(via.ErrResource)
		if c.order.Len() < c.capacity {
			region, err = c.nic.Register(m.pages, via.MemAttributes{})
		}
		switch {
		case err == nil:
			c.byAddress[m.address] = c.order.PushBack(registration{m.address, region})
			return region, nil
		case !errors.Is(err, via.ErrResource) || c.order.Len() == 0:
			return nil, err
		}
		// The cache is full, or the NIC is.
		c.stats.Evictions++
		if err := c.drop(c.order.Front()); err != nil {
			return nil, err
		}
	}
}

func (c *cache) unmapped(address uint64) error {
	e := c.byAddress[address]
	if e == nil || c.missUnmaps {
		return nil
	}
	c.stats.Invalidations++
	return c.drop(e)
}

func (c *cache) drop(e *list.Element) error {
	r := c.order.Remove(e).(registration)
	delete(c.byAddress, r.address)
	return r.region.Deregister()
}
