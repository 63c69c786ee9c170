package bank_test

import (
	"flag"
	"testing"

	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/vianettest"
	"importer/examples/bank"
)

var version = flag.String("version", "fixed", "which protocol to test: buggy or fixed")

func TestMain(m *testing.M) {
	vianettest.Main(m, map[string]node.Program{"buggy": bank.Buggy, "fixed": bank.Fixed})
}

func TestDeposits(t *testing.T) {
	vianettest.Test{Name: *version}.Hunt(t)
}
