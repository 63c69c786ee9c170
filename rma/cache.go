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

func newCache(config Config) cache {
	return cache{
		capacity: cmp.Or(config.CacheEntries, 64), missUnmaps: config.MissUnmaps,
		byAddress: map[uint64]*list.Element{}, order: list.New(),
	}
}

// lookUp returns the registration of a mapping's address. Like a real cache, it
// cannot tell whether the same pages are still behind it.
func (w *World) lookUp(m *mapping) (*via.Region, error) {
	c := &w.cache
	if e := c.byAddress[m.address]; e != nil {
		c.stats.Hits++
		c.order.MoveToBack(e)
		return e.Value.(registration).region, nil
	}
	c.stats.Misses++
	if c.order.Len() == c.capacity {
		if err := c.evict(); err != nil {
			return nil, err
		}
	}
	region, err := w.register(m.pages, via.MemAttributes{})
	if err == nil {
		c.byAddress[m.address] = c.order.PushBack(registration{m.address, region})
	}
	return region, err
}

// register gives up cached registrations, and then the staging memory, for as
// long as the NIC is full. No transfer is under way, so none is in use.
func (w *World) register(memory []byte, attributes via.MemAttributes) (*via.Region, error) {
	for {
		region, err := w.nic.Register(memory, attributes)
		switch full := errors.Is(err, via.ErrResource); {
		case full && w.cache.order.Len() > 0:
			err = w.cache.evict()
		case full && w.staging != nil:
			err = w.dropStaging()
		default:
			return region, err
		}
		if err != nil {
			return nil, err
		}
	}
}

func (c *cache) evict() error {
	c.stats.Evictions++
	return c.drop(c.order.Front())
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
