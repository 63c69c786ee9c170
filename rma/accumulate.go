package rma

import (
	"fmt"

	"github.com/vianet/vianet/arch"
	"github.com/vianet/vianet/via"
)

// Accumulate combines src into the public copy of a rank's part, in the target's
// format and with its rounding. It needs no lock: each element is updated
// atomically with respect to every other Accumulate of the same Type.
//
// If a number of src cannot be converted exactly, it fails with an
// *arch.ConversionError and changes nothing. If it comes to a long double that
// is not valid, it fails there, after updating the elements before it.
func (w *Window) Accumulate(src []byte, op arch.Op, a Access) error {
	if err := w.enter(a.Rank); err != nil {
		return err
	}
	defer w.world.leave()
	p, err := w.plan(src, a)
	if err != nil {
		return err
	}
	if err := op.Check(p.theirs); err != nil {
		return fmt.Errorf("rma: %w", err)
	}
	if p.remote.blocks == 0 {
		return nil
	}
	region, staged, err := w.world.stage(&p, src)
	if err != nil {
		return err
	}
	u := accumulate
	if op == arch.Replace {
		u = put // it does not read
	}
	if err := w.check(&p, u); err != nil {
		return err
	}
	operands := region.Bytes()[:staged.bytes()]
	if atomic, fits := atomics[a.Type](op, operands, p.theirs); fits {
		return w.world.postAtomic(&p, atomic)
	}
	return w.sendOperands(&p, request{kind: callAccumulate, window: w.id, op: int(op), element: int(a.Type), shape: p.remote}, operands)
}

// sendOperands has the target's server do the work.
func (w *Window) sendOperands(p *plan, r request, operands []byte) error {
	size := p.theirs.Size()
	most := maxOperands / size
	for ; r.first*size < len(operands); r.first += most {
		rest := operands[r.first*size:]
		if _, err := w.world.call(p.rank, r, rest[:min(len(rest), most*size)]); err != nil {
			return err
		}
	}
	return nil
}

func (w *World) postAtomic(p *plan, a via.Atomic) error {
	w.pipe.vi = w.origins[p.rank]
	d := w.pipe.next()
	d.Op, d.Atomic, d.Remote = via.OpAtomic, a, p.target.address(p.remote.offset)
	w.pipe.post(d)
	return w.lost(p.rank, w.pipe.drain())
}

// atomics has, for each type, a function that turns an accumulate into a via.Atomic. That is possible only for a
// single number whose format on the target is the real processor's.
var atomics = [...]func(arch.Op, []byte, arch.Format) (via.Atomic, bool){
	arch.Byte: noAtomic, arch.LongDouble: noAtomic,
	arch.Int32: atomicOf[int32], arch.Uint32: atomicOf[uint32], arch.Float32: atomicOf[float32],
	arch.Int64: atomicOf[int64], arch.Uint64: atomicOf[uint64], arch.Float64: atomicOf[float64],
}

var atomicFuncs = [...]via.AtomicFunc{
	arch.Sum: via.AtomicAdd, arch.Min: via.AtomicMin, arch.Max: via.AtomicMax,
	arch.And: via.AtomicAnd, arch.Or: via.AtomicOr, arch.Xor: via.AtomicXor, arch.Replace: via.AtomicSwap,
}

func noAtomic(arch.Op, []byte, arch.Format) (via.Atomic, bool) { return via.Atomic{}, false }

func atomicOf[T via.Number](op arch.Op, operands []byte, format arch.Format) (via.Atomic, bool) {
	if len(operands) != format.Size() || format != arch.Native[T]() {
		return via.Atomic{}, false
	}
	operand, err := arch.Decode[T](operands, format)
	return via.NewAtomic(atomicFuncs[op], operand), err == nil
}

// accumulate is the target's side. It updates words atomically, since the NIC may be applying atomics to them
// meanwhile. Numbers of other sizes are updated only by this task.
func (srv *server) accumulate(memory []byte, r *request, operands []byte) reply {
	format, s := srv.arch.Format(arch.Type(r.element)), r.shape
	skipped := r.first * format.Size()
	for block, within := skipped/s.length, skipped%s.length; len(operands) > 0; block, within = block+1, 0 {
		at, length := s.start(block)+within, min(s.length-within, len(operands))
		if done, err := format.CombineAtomic(arch.Op(r.op), memory[at:][:length], operands[:length]); err != nil {
			return refusal("at byte %d of the target: %v", at+done, err)
		}
		operands = operands[length:]
	}
	return reply{}
}
