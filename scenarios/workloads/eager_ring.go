package workloads

import (
	"encoding/binary"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/vianet/vianet/msg"
	"github.com/vianet/vianet/via"
)

const (
	wordSize           = 8
	ringConnectTimeout = 10 * time.Second
)

// ring is a msg.Channel that writes each packet by RDMA into the next slot of the
// peer's ring. The write ends where the slot does, and is a flag, the packet and
// the flag again. A flag holds the packet's number and length.
//
// The first packet of each slot goes by Send, with the ring's memory handle as immediate data.
type ring struct {
	vi *via.VI
	// pollsFlags takes a slot as complete once its flags agree, which is the bug.
	// Without it each write carries immediate data, and the slot waits for that.
	pollsFlags bool

	slotSize        int
	in, out         *via.Region
	sends, receives []via.Descriptor
	peerRing        via.MemHandle
	sent, received  int
	packet          []byte
}

func wholeWords(size int) int { return (size + wordSize - 1) &^ (wordSize - 1) }

func openRing(p msg.Pair, pollsFlags bool) (_ *ring, err error) {
	r := &ring{
		pollsFlags: pollsFlags, slotSize: wholeWords(p.PacketSize) + 2*wordSize,
		sends: make([]via.Descriptor, p.Slots), receives: make([]via.Descriptor, p.Slots),
	}
	if r.vi, err = p.NIC.NewVI(via.VIAttributes{Reliability: via.ReliableDelivery, RDMAWrite: true}, nil, nil); err != nil {
		return nil, err
	}
	if r.in, err = p.NIC.Register(make([]byte, p.Slots*r.slotSize), via.MemAttributes{RDMAWrite: true}); err != nil {
		return nil, err
	}
	if r.out, err = p.NIC.Register(make([]byte, p.Slots*r.slotSize), via.MemAttributes{}); err != nil {
		return nil, err
	}
	for i := range p.Slots {
		r.sends[i].Segments = make([]via.Segment, 1)
		r.receives[i].Segments = []via.Segment{r.in.Segment(i*r.slotSize, p.PacketSize)}
		if err := r.vi.PostRecv(&r.receives[i]); err != nil {
			return nil, err
		}
	}
	if err := r.vi.ConnectPeer(p.Local, p.Remote, ringConnectTimeout); err != nil {
		return nil, err
	}
	_, err = r.vi.PeerWait()
	return r, err
}

func (r *ring) Send(packet []byte) error {
	slot, firstLap := r.sent%len(r.sends), r.sent < len(r.sends)
	r.sent++
	d, memory, end := &r.sends[slot], r.out.Bytes(), (slot+1)*r.slotSize
	if firstLap {
		start := slot * r.slotSize
		d.Segments[0] = r.out.Segment(start, copy(memory[start:], packet))
		d.HasImmediate, d.Immediate = true, uint32(r.in.Remote(0).Handle)
		return r.vi.PostSend(d)
	}
	if _, err := r.vi.SendWait(via.Forever); err != nil {
		return err
	}
	start, flag := writeStart(end, len(packet)), uint64(r.sent)<<32|uint64(len(packet))
	binary.NativeEndian.PutUint64(memory[start:], flag)
	copy(memory[start+wordSize:], packet)
	binary.NativeEndian.PutUint64(memory[end-wordSize:], flag)
	d.Op, d.Segments[0], d.HasImmediate = via.OpWrite, r.out.Segment(start, end-start), !r.pollsFlags
	d.Remote = via.RemoteAddress{Handle: r.peerRing, Offset: uint64(start)}
	return r.vi.PostSend(d)
}

func writeStart(end, length int) int { return end - wholeWords(length) - 2*wordSize }

func (r *ring) Receive() ([]byte, error) {
	slot, firstLap := r.received%len(r.receives), r.received < len(r.receives)
	if !firstLap && r.pollsFlags {
		return r.readSlot(slot), nil
	}
	if !r.receives[slot].Done() {
		return nil, nil
	}
	d, err := r.vi.RecvDone()
	switch {
	case err != nil:
		return nil, err
	case firstLap:
		r.received++
		r.peerRing, r.packet = via.MemHandle(d.Immediate), append(r.packet[:0], contents(d)...)
	default:
		r.packet = r.readSlot(slot)
	}
	return r.packet, r.vi.PostRecv(d)
}

// readSlot returns what lies between the flags of the next packet, or nil unless both are there.
func (r *ring) readSlot(slot int) []byte {
	end := (slot + 1) * r.slotSize
	flag := r.load(end - wordSize)
	length := int(uint32(flag))
	if uint32(flag>>32) != uint32(r.received+1) || r.load(writeStart(end, length)) != flag {
		return nil
	}
	r.received++
	r.packet = r.packet[:0]
	for at := writeStart(end, length) + wordSize; at < end-wordSize; at += wordSize {
		r.packet = binary.NativeEndian.AppendUint64(r.packet, r.load(at))
	}
	return r.packet[:length]
}

// load reads a word that the NIC may be writing.
func (r *ring) load(offset int) uint64 {
	return atomic.LoadUint64((*uint64)(unsafe.Pointer(&r.in.Bytes()[offset])))
}
