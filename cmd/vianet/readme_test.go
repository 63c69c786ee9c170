package main

import (
	"os"
	"strings"
	"testing"

	"github.com/vianet/vianet/internal/check/testenv"
)

func TestTheReadmeShowsWhatRunPrints(t *testing.T) {
	readme, err := os.ReadFile("../../README.md")
	testenv.Must(t, err)
	var printed strings.Builder
	root := rootCommand()
	root.SetOut(&printed)
	root.SetArgs([]string{"run", "multivisend"})
	testenv.Must(t, root.ExecuteContext(t.Context()))
	if !strings.Contains(string(readme), "```text\n"+printed.String()+"```") {
		t.Errorf("README.md should show\n%s", &printed)
	}
}
