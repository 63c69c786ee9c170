package rma

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"unsafe"
)

const pageSize = 4096

// addressSpace models virtual memory. A Go slice stands for physical pages, which
// a registration pins, and a mapping gives them a virtual address. As with mmap,
// an address that was given up is used again, for other pages.
type addressSpace struct {
	mappings []*mapping       // in the order of their real addresses, only to be found by them
	vacant   map[int][]uint64 // addresses by the size that they had, the latest last
	end      uint64
}

type mapping struct {
	address uint64
	pages   []byte
}

// Alloc returns zeroed memory that RDMA uses in place, through the registration
// cache. Any other slice works too, at the cost of a copy. The memory has fresh
// pages, at the virtual address last freed that had as many, if there is one.
func (w *World) Alloc(size int) ([]byte, error) {
	if err := w.enter(); err != nil {
		return nil, err
	}
	defer w.leave()
	pages, err := w.newPages(size)
	if err != nil {
		return nil, err
	}
	w.space.insert(pages)
	return pages[:size:len(pages)], nil
}

var errNotAllocated = errors.New("rma: the memory is not as Alloc returned it, or has been freed")

// Free unmaps memory from Alloc, and drops its registration from the cache.
func (w *World) Free(memory []byte) error {
	if err := w.enter(); err != nil {
		return err
	}
	defer w.leave()
	m := w.space.remove(memory)
	if m == nil {
		return errNotAllocated
	}
	return w.cache.unmapped(m.address)
}

// newPages returns at least one page. Go aligns an allocation of that size for any atomic.
func (w *World) newPages(size int) ([]byte, error) {
	attributes, err := w.nic.Attributes()
	if err != nil {
		return nil, err
	}
	if most := attributes.Limits.RegionBytes; size < 0 || int64(size) > most {
		return nil, fmt.Errorf("%w: %d bytes, where the NIC registers from 0 to %d", ErrRange, size, most)
	}
	return make([]byte, max(size+pageSize-1, pageSize)/pageSize*pageSize), nil
}

func realAddress(memory []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(memory))) }

// search returns where a mapping that starts with memory is, or would be.
func (s *addressSpace) search(memory []byte) (int, bool) {
	return slices.BinarySearchFunc(s.mappings, realAddress(memory), func(m *mapping, at uintptr) int {
		return cmp.Compare(realAddress(m.pages), at)
	})
}

func (s *addressSpace) insert(pages []byte) {
	m := &mapping{address: s.end, pages: pages}
	if vacant := s.vacant[len(pages)]; len(vacant) > 0 {
		m.address, s.vacant[len(pages)] = vacant[len(vacant)-1], vacant[:len(vacant)-1]
	} else {
		s.end += uint64(len(pages))
	}
	i, _ := s.search(pages)
	s.mappings = slices.Insert(s.mappings, i, m)
}

func (s *addressSpace) remove(memory []byte) *mapping {
	i, found := s.search(memory)
	if !found {
		return nil
	}
	m := s.mappings[i]
	s.mappings = slices.Delete(s.mappings, i, i+1)
	if s.vacant == nil {
		s.vacant = map[int][]uint64{}
	}
	s.vacant[len(m.pages)] = append(s.vacant[len(m.pages)], m.address)
	return m
}

// find returns the mapping that holds memory, and its offset there, or nil.
func (s *addressSpace) find(memory []byte) (*mapping, int) {
	i, found := s.search(memory)
	if !found {
		i--
	}
	if i < 0 {
		return nil, 0
	}
	m := s.mappings[i]
	offset := realAddress(memory) - realAddress(m.pages)
	if offset >= uintptr(len(m.pages)) {
		return nil, 0
	}
	return m, int(offset)
}
