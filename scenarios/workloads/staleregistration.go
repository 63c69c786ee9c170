package workloads

import (
	"cmp"
	"math"
	"time"

	"github.com/vianet/vianet/arch"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/rma"
)

// The ways to copy a tile.
const (
	contiguous  = "contiguous"
	strided     = "strided"
	elementWise = "element-wise"
)

// staleRegistration copies tiles of a remote matrix into arrays that it allocates and frees.
type staleRegistration struct {
	Count   int    `json:"count" file:"nonzero" help:"how many tiles"`
	Variant string `json:"variant" help:"which version of the program, such as the one with the bug"`
	Copy    string `json:"copy" help:"how stale-registration copies a tile"`
}

func init() {
	register(workload[staleRegistration]{
		name:      "stale-registration",
		mostNodes: maxOneSided,
		defaults:  staleRegistration{Count: 4},
		choices: map[string][]string{
			"variant": {"invalidating", "stale"},
			"copy":    {contiguous, strided, elementWise},
		},
		program: staleRegistration.run,
	})
}

// The last node has a matrix of float64, one tile high. Element i holds i+1.
const (
	tileSide     = 16
	tileElements = tileSide * tileSide
	matrixTiles  = 4
	matrixWidth  = matrixTiles * tileSide
	elementSize  = 8
)

func (o staleRegistration) run(r *run) error {
	part := rma.WindowConfig{Size: matrixTiles * tileElements * elementSize}
	return r.oneSided(rma.Config{MissUnmaps: o.Variant == "stale"}, part, func(world *rma.World, window *rma.Window) error {
		t := tiles{o, r, world, window}
		if err := t.publish(); err != nil || world.Rank() != 0 {
			return err
		}
		return t.copyAll()
	})
}

type tiles struct {
	staleRegistration
	*run
	world  *rma.World
	window *rma.Window
}

func (t tiles) publish() error {
	if t.world.Rank() == t.last {
		numbers, matrix := make([]float64, matrixTiles*tileElements), make([]byte, t.window.Size())
		for i := range numbers {
			numbers[i] = float64(i + 1)
		}
		if err := cmp.Or(arch.Encode(matrix, t.world.Format(arch.Float64), numbers...), t.window.Store(matrix, 0), t.window.Out(0, len(matrix))); err != nil {
			return err
		}
	}
	return t.window.Fence()
}

// copyAll copies each tile into a fresh array, which it then frees. For comparison
// it also copies the tile in bulk, into an array that stays and so is never stale.
func (t tiles) copyAll() error {
	kept, err := t.world.Alloc(tileElements * elementSize)
	if err != nil {
		return err
	}
	// The fastest of each is the least disturbed by other work on a live machine.
	chosen, bulk := time.Duration(math.MaxInt64), time.Duration(math.MaxInt64)
	for tile := range t.Count {
		fresh, err := t.world.Alloc(len(kept))
		if err != nil {
			return err
		}
		if err := t.timeCopy(&chosen, fresh, t.Copy, tile); err != nil {
			return err
		}
		if err := t.world.Free(fresh); err != nil {
			return err
		}
		if t.Copy == elementWise {
			if err := t.timeCopy(&bulk, kept, strided, tile); err != nil {
				return err
			}
		}
	}
	t.node.Metric("copy_ns", float64(chosen))
	if t.Copy == elementWise {
		t.node.Metric("strided_copy_ns", float64(bulk))
		t.node.Metric("slowdown_factor", math.Round(10*float64(chosen)/float64(bulk))/10)
	}
	return nil
}

// timeCopy copies a tile and checks it.
func (t tiles) timeCopy(fastest *time.Duration, array []byte, how string, tile int) error {
	start := t.node.Now()
	if err := t.copyTile(array, how, tile); err != nil {
		return err
	}
	*fastest = min(*fastest, t.node.Now()-start)
	for i := range tileElements {
		got, err := arch.Decode[float64](array[i*elementSize:], t.world.Format(arch.Float64))
		if err != nil {
			return err
		}
		if want := float64(matrixIndex(how, tile, i) + 1); got != want {
			return node.Failf(node.WrongData, "the %s copy of tile %d reported success, but element %d is still %v and not %v", how, tile+1, i, got, want)
		}
	}
	return nil
}

// matrixIndex returns where a tile has an element. A contiguous tile is whole rows, and any other is square.
func matrixIndex(how string, tile, element int) int {
	tile %= matrixTiles
	if how == contiguous {
		return tile*tileElements + element
	}
	return element/tileSide*matrixWidth + tile*tileSide + element%tileSide
}

func (t tiles) copyTile(array []byte, how string, tile int) error {
	access := rma.Access{Rank: t.last, Type: arch.Float64, Offset: matrixIndex(how, tile, 0)}
	if how == strided {
		access.Strided = rma.Strided{Blocks: tileSide, Length: tileSide, Stride: matrixWidth}
	}
	if how != elementWise {
		return t.window.Get(array, access)
	}
	for i := range tileElements {
		access.Offset = matrixIndex(how, tile, i)
		if err := t.window.Get(array[i*elementSize:][:elementSize], access); err != nil {
			return err
		}
	}
	return nil
}
