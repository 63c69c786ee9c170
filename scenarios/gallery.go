package scenarios

import (
	"embed"
	"slices"
	"strings"

	"github.com/vianet/vianet/internal/base/text"
	"github.com/vianet/vianet/internal/base/yamldoc"
)

//go:embed gallery/*.yaml
var gallery embed.FS

// Gallery lists the names of the built-in scenarios in alphabetical order.
func Gallery() []string {
	files, _ := gallery.ReadDir("gallery") // it is embedded, so this cannot fail
	var names []string
	for _, file := range files {
		names = append(names, strings.TrimSuffix(file.Name(), ".yaml"))
	}
	return names
}

// Source returns the file of a built-in scenario, with its comments.
func Source(name string) ([]byte, error) {
	if names := Gallery(); !slices.Contains(names, name) {
		return nil, yamldoc.Errorf("", "no built-in scenario is named %s", text.Quote(name)).Hintf("%s", text.Suggest(name, names))
	}
	return gallery.ReadFile("gallery/" + name + ".yaml")
}
