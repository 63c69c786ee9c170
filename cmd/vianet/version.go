package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/vianet/vianet/internal/base/release"
	"github.com/vianet/vianet/internal/live/control"
	"github.com/vianet/vianet/internal/vi/wire"
	"github.com/vianet/vianet/scenarios"
)

type versions struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
	Format   int    `json:"format"`
	Wire     int    `json:"wire"`
	Control  int    `json:"control"`
}

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version of vianet and of its formats and protocols",
		Example: "  vianet version --json",
		Args:    cobra.NoArgs,
	}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		v := versions{release.Version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH, scenarios.FormatVersion, wire.Version, control.Version}
		return printResult(cmd, *asJSON, v, fmt.Sprintf(
			"vianet %s, %s, %s, file format %d, wire format %d, control protocol %d", v.Version, v.Go, v.Platform, v.Format, v.Wire, v.Control))
	}
	return cmd
}
