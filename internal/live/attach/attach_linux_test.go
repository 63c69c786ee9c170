package attach

import (
	"errors"
	"testing"

	"github.com/vianet/vianet/internal/live/control"
)

func TestAttachOutsideANode(t *testing.T) {
	t.Setenv(control.EnvCluster, "default")
	t.Setenv(control.EnvNode, "n1")
	if _, err := Self(); !errors.Is(err, errNotInNode) {
		t.Error(err)
	}
}
