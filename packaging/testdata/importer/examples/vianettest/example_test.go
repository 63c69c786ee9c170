package vianettest_test

import (
	"testing"

	"github.com/vianet/vianet/examples/bank"
	"github.com/vianet/vianet/vianettest"
)

func ExampleTest() {
	// In a file of tests, this is func TestDeposits(t *testing.T).
	_ = func(t *testing.T) {
		vianettest.Test{Program: bank.Fixed, Scenario: "faults: [{loss: 10%}]"}.Hunt(t)
	}
}
