package sim_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// One seed gives one run only while the code that the simulator drives reads no
// real clock, and starts and wakes nothing by itself.
func TestCoreUsesNoClockGoroutineOrChannel(t *testing.T) {
	clock := []string{"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "Tick", "NewTimer", "NewTicker"}
	for _, folder := range []string{
		"sim", "node", "via", "internal/vi/agent", "internal/vi/transport", "internal/vi/wire", "nic/emu", "internal/device/memnic", "faults", "topology",
		"internal/fabric", "scenarios/workloads", "arch", "msg", "rma",
	} {
		files, err := filepath.Glob(filepath.Join("..", folder, "*.go"))
		if err != nil || len(files) == 0 {
			t.Fatalf("%s has no code: %v", folder, err)
		}
		for _, name := range files {
			if strings.HasSuffix(name, "_test.go") || filepath.Base(name) == "watchdog.go" {
				continue
			}
			positions := token.NewFileSet()
			file, err := parser.ParseFile(positions, name, nil, 0)
			if err != nil {
				t.Fatal(err)
			}
			for n := range ast.Preorder(file) {
				switch n := n.(type) {
				case *ast.GoStmt, *ast.ChanType:
					t.Errorf("%v: a goroutine or a channel", positions.Position(n.Pos()))
				case *ast.SelectorExpr:
					if pkg, ok := n.X.(*ast.Ident); ok && pkg.Name == "time" && slices.Contains(clock, n.Sel.Name) {
						t.Errorf("%v: time.%s", positions.Position(n.Pos()), n.Sel.Name)
					}
				}
			}
		}
	}
}
