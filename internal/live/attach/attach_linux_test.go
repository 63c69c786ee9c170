package attach

import "testing"

func TestAttachOutsideANode(t *testing.T) {
	t.Setenv(control.EnvCluster, "default")
	t.Setenv(control.EnvNode, "n1")
	if _, err := Self(); !errors.Is(err, errNotInNode) {
		t.Error(err)
	}
}
