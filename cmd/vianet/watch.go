package main

import "github.com/spf13/cobra"

func bindWatch(*cobra.Command, *scenarioFlags) extra {
	return func(_ string, next player) (player, error) { return next, nil }
}
