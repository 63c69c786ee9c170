// Package release says which vianet is running, for the files that it writes.
package release

import (
	"cmp"
	"runtime/debug"
)

const (
	module = "github.com/vianet/vianet"
	// unknown is Go's own word for a module that was built without a version.
	unknown = "(devel)"
)

// Version returns vianet's version, also in a program that only imports it.
func Version() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return versionIn(build)
	}
	return unknown
}

func versionIn(build *debug.BuildInfo) string {
	for _, m := range append([]*debug.Module{&build.Main}, build.Deps...) {
		if m.Path == module {
			return cmp.Or(cmp.Or(m.Replace, m).Version, unknown)
		}
	}
	return unknown
}
