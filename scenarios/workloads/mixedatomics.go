package workloads

import (
	"cmp"
	"slices"

	"github.com/vianet/vianet/arch"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/rma"
)

// maxAdditions keeps the sum exact in a float64, on the largest cluster.
const maxAdditions = 1 << 20

// mixedAtomics has node i add i+1 to a counter on the first node, Count times.
type mixedAtomics struct {
	Count   int    `json:"count" file:"nonzero" help:"how many additions"`
	Variant string `json:"variant" help:"which version of the program, such as the one with the bug"`
	Type    string `json:"type" help:"the type of the counter of mixed-atomics"`
}

func init() {
	register(workload[mixedAtomics]{
		name:      "mixed-atomics",
		mostNodes: maxOneSided,
		defaults:  mixedAtomics{Count: 10},
		choices: map[string][]string{
			"variant": {"typed", "raw"},
			"type":    {arch.Int64.String(), arch.Float64.String(), arch.LongDouble.String()},
		},
		validate: func(o mixedAtomics) error { return atMost("count", o.Count, maxAdditions, "additions are too many") },
		program:  mixedAtomics.run,
	})
}

func (o mixedAtomics) run(r *run) error {
	t := arch.Types()[slices.IndexFunc(arch.Types(), func(t arch.Type) bool { return t.String() == o.Type })]
	format := r.node.Arch().Format(t)
	return r.oneSided(rma.Config{}, rma.WindowConfig{Size: format.Size()}, func(world *rma.World, window *rma.Window) error {
		number := make([]byte, format.Size())
		if err := arch.Encode(number, format, int64(world.Rank()+1)); err != nil {
			return err
		}
		for range o.Count {
			if err := window.Accumulate(number, arch.Sum, rma.Access{Type: t, Raw: o.Variant == "raw"}); err != nil {
				return err
			}
		}
		if err := window.Fence(); err != nil || world.Rank() != 0 {
			return err
		}
		if err := cmp.Or(window.In(0, len(number)), window.Load(number, 0)); err != nil {
			return err
		}
		ranks := int64(world.Size())
		want := int64(o.Count) * ranks * (ranks + 1) / 2
		if got, err := arch.Decode[int64](number, format); err != nil || got != want {
			return node.Failf(node.WrongData, "the sum is %s and not %d; it is kept as %s%s", format.Text(number), want, format, r.otherFormat(t))
		}
		return nil
	})
}

// otherFormat names a node that has another format for a type, if there is one.
func (r *run) otherFormat(t arch.Type) string {
	for i := range r.last + 1 {
		if format := r.node.ArchOf(i).Format(t); format != r.node.Arch().Format(t) {
			return ", and " + r.name(i) + " has " + format.String()
		}
	}
	return ""
}
