package main

// #include "shell.h"
import "C"

import (
	"math/bits"
	"sync"

	"github.com/vianet/vianet/via"
)

// posted has the C descriptors that are on a queue of any NIC. Package via cannot tell
// that one is posted twice, since each posting gets a Go descriptor of its own.
var posted = postedSet{buckets: make([]*posting, 64)}

// A postedSet is a chained hash table, keyed by the C descriptor's address. A Go map
// would add several hundred instructions to each posting.
type postedSet struct {
	mu      sync.Mutex
	buckets []*posting // the length is a power of two
	count   int
	free    *posting
}

type posting struct {
	descriptor via.Descriptor
	address    C.word
	nic        *openNIC
	vi         *via.VI
	region     C.VIP_MEM_HANDLE
	next       *posting
}

// stale reports whether the library is done with a C descriptor that the program has not
// got back: it has been deregistered, or dequeued for a Notify handler that has yet to run.
func (p *posting) stale() bool {
	return !p.nic.regions.has(C.word(p.region)) || p.descriptor.Done() && !p.vi.Queued(&p.descriptor)
}

// find returns the link to an address's posting, or else the nil link at the end of its chain.
func (s *postedSet) find(address C.word) **posting {
	// Fibonacci hashing, since the addresses are multiples of 64 and often of a page.
	bucket, _ := bits.Mul64(uint64(address)*0x9E3779B97F4A7C15, uint64(len(s.buckets)))
	link := &s.buckets[bucket]
	for *link != nil && (*link).address != address {
		link = &(*link).next
	}
	return link
}

// add returns a Go descriptor to fill in, or nil if the C descriptor is already posted.
func (s *postedSet) add(address C.word, n *openNIC, vi *via.VI, region C.VIP_MEM_HANDLE) *via.Descriptor {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.count == len(s.buckets) {
		s.rebuild(2*len(s.buckets), nil)
	}
	link := s.find(address)
	if earlier := *link; earlier != nil {
		if !earlier.stale() {
			return nil
		}
		*link = earlier.next
		s.count--
	}
	p := s.free
	if p == nil {
		p = new(posting)
	}
	s.free = p.next
	p.address, p.nic, p.vi, p.region, p.next = address, n, vi, region, *link
	*link = p
	s.count++
	return &p.descriptor
}

// remove forgets the posting of d. A descriptor that has failed is not reusable,
// because an error handler may still be given it.
func (s *postedSet) remove(d *via.Descriptor, reusable bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	link := s.find(C.word(d.ID))
	p := *link
	if p == nil || &p.descriptor != d {
		return
	}
	*link = p.next
	s.count--
	if reusable {
		d.Inline = nil
		p.next, s.free = s.free, p
	}
}

func (s *postedSet) removeAllOf(n *openNIC) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rebuild(len(s.buckets), n)
	s.free = nil // they would keep the NIC from being collected
}

// rebuild moves the postings to new buckets, except for those of one NIC.
func (s *postedSet) rebuild(size int, except *openNIC) {
	old := s.buckets
	s.buckets, s.count = make([]*posting, size), 0
	for _, next := range old {
		for p := next; p != nil; p = next {
			if next, p.next = p.next, nil; p.nic != except {
				*s.find(p.address) = p
				s.count++
			}
		}
	}
}
