package etcd_test

import (
	"testing"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/scenarios"
)

func TestMain(m *testing.M) {
	cluster.Init()
	m.Run()
}

func TestEtcdLosesDataOnlyIfItIsWiped(t *testing.T) {
	testenv.Live(t)
	testenv.Programs(t, "etcd", "python3")
	scenario, err := scenarios.Load("etcd.yaml", scenarios.Overrides{})
	testenv.Must(t, err)
	for _, c := range scenario.Cases {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			result, err := c.Run(t.Context(), scenarios.Options{Live: true, Discard: true})
			testenv.Must(t, err)
			if !result.OK {
				t.Errorf("%s, expected %s: %v", result.Outcome, result.Expect, result.Failure)
			}
			for _, rule := range result.Rules {
				if rule.Applied == 0 {
					t.Errorf("rule %s dropped no frame", rule.Name)
				}
			}
		})
	}
}
