package main

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/vianet/vianet/scenarios"
)

// bindOverrides gives cmd the flags that change a scenario. The result holds
// their values once cmd runs.
func bindOverrides(cmd *cobra.Command) *scenarios.Overrides {
	var overrides scenarios.Overrides
	flags := cmd.Flags()
	flags.StringVar(&overrides.Case, "case", "", "take only the case of this `NAME`")
	flags.Func("seed", "seed every case with `N`, which is below 2^53", func(value string) error {
		seed, err := strconv.ParseUint(value, 10, 64)
		if err != nil {
			return fmt.Errorf("a seed is a whole number from 0 to %d", uint64(scenarios.MaxSeed))
		}
		overrides.Seed = &seed
		return nil
	})
	flags.StringVar(&overrides.NIC, "nic", "", "give every node this `KIND` of NIC")
	flags.StringArrayVar(&overrides.Set, "set", nil,
		"change `KEY=VALUE`, as in workload.threads=8 or faults.lossy.loss=2% (may be repeated)")
	return &overrides
}
