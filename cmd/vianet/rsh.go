package main

import (
	"strings"

	"github.com/spf13/cobra"
)

func rshCommand() *cobra.Command {
	return inNode(&cobra.Command{
		Use:   "rsh NODE WORDS...",
		Short: "Run words in a node through sh -c, as launchers expect of ssh",
		Example: `  vianet rsh n2 'echo $VIANET_NODE > out.txt'
  vianet exec n1 -- rsync -e 'vianet rsh' data.txt n2:copy.txt`,
	}, func(words []string) []string { return []string{"/bin/sh", "-c", strings.Join(words, " ")} })
}
