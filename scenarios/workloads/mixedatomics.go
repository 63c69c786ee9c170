package workloads

import (
	"cmp"
	"slices"

	"github.com/vianet/vianet/arch"
	"github.com/vianet/vianet/internal/yamldoc"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/rma"
)

// maxAdditions keeps the sum exact in a float64, on the largest cluster.
const maxAdditions = 1 << 20

func init() {
	register(workload{
		name:      "mixed-atomics",
		mostNodes: maxOneSided,
		defaults:  Config{Count: 10},
		choices: map[string][]string{
			"variant": {"typed", "raw"},
			"type":    {arch.Int64.String(), arch.Float64.String(), arch.LongDouble.String()},
		},
		validate: func(c Config) error {
			if c.Count > maxAdditions {
				return yamldoc.Errorf("count", "%d additions are too many", c.Count).Hintf("the most is %d", maxAdditions)
			}
			return nil
		},
		program: mixedAtomics,
	})
}

// mixedAtomics has each node add its number, from 1, to a counter on the first.
func mixedAtomics(r *run) error {
	t := arch.Types()[slices.IndexFunc(arch.Types(), func(t arch.Type) bool { return t.String() == r.Type })]
	format := r.node.Arch().Format(t)
	return r.oneSided(rma.Config{}, rma.WindowConfig{Size: format.Size()}, func(world *rma.World, window *rma.Window) error {
		number := make([]byte, format.Size())
		if err := arch.Encode(number, format, int64(world.Rank()+1)); err != nil {
			return err
		}
		for range r.Count {
			if err := window.Accumulate(number, arch.Sum, rma.Access{Type: t, Raw: r.Variant == "raw"}); err != nil {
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
		want := int64(r.Count) * ranks * (ranks + 1) / 2
		if got, err := arch.Decode[int64](number, format); err != nil || got != want {
			return node.Failf(node.WrongData, "the sum is %s and not %d; it is kept as %s%s", format.Text(number), want, format, r.unlike(t))
		}
		return nil
	})
}

// unlike names a node that has another format for a type, if there is one.
func (r *run) unlike(t arch.Type) string {
	for i := range r.last + 1 {
		if format := r.node.ArchOf(i).Format(t); format != r.node.Arch().Format(t) {
			return ", and " + r.name(i) + " has " + format.String()
		}
	}
	return ""
}
