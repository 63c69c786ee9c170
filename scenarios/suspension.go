package scenarios

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/base/awake"
	"github.com/vianet/vianet/node"
	"github.com/vianet/vianet/scenarios/internal/commands"
)

// harmfulSuspension is the shortest suspension that makes a failure inconclusive. A busy machine causes
// shorter ones.
const harmfulSuspension = time.Second

// runUndisturbed is runLive, but withholds a verdict that a suspension of this process or of
// the supervisor, or a slow capture, may have caused. During a suspension the nodes and the
// rules' clocks go on, and restarts, barriers and output do not.
func (c Case) runUndisturbed(ctx context.Context, on *cluster.Cluster, options Options) (node.Report, cluster.Status, error) {
	clock := awake.Start()
	defer clock.Stop()
	report, status, err := c.runLive(ctx, on, options)
	if err != nil {
		return report, status, err
	}
	_, suspended := clock.Read()
	stopped := on.TimeStopped()
	timeout := cmp.Or(c.Timeout, node.DefaultTimeout)
	var doubt string
	switch failure := report.Failure; {
	case failure != nil && failure.Kind == node.Timeout && status.Throttled >= timeout/10:
		report.Failure = nil
		report.Incomplete = fmt.Sprintf("a capture slowed the run for %v, and it did not finish within %v\nhint: give it a longer timeout",
			status.Throttled.Round(time.Millisecond), timeout)
		return report, status, withdrawFiles(&report, options)
	case failure != nil && (suspended >= harmfulSuspension || stopped > 0):
		summary, _, _ := strings.Cut(failure.Error(), "\n")
		doubt, report.Failure = "which may have caused its failure: "+summary, nil
		err = withdrawFiles(&report, options)
	case failure == nil && suspended > 0 && report.Elapsed > timeout:
		doubt = "and finished only after its timeout"
	default:
		return report, status, nil
	}
	report.Incomplete = fmt.Sprintf("the run was suspended for %v, %s\nhint: run it again", max(suspended, stopped).Round(10*time.Millisecond), doubt)
	return report, status, err
}

// withdrawFiles removes the files that were kept only for a failure, which has been withdrawn.
func withdrawFiles(report *node.Report, options Options) error {
	if options.KeepFiles {
		return nil
	}
	files := report.Files
	report.Files = ""
	return commands.Remove(files)
}
