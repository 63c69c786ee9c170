package cluster_test

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/vianet/vianet/cluster"
	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/topology"
	"github.com/vianet/vianet/units"
)

// iperf runs a client in n1 against a server in n2, and returns the bits of payload a second that arrived.
func iperf(t *testing.T, c *cluster.Cluster, options string) float64 {
	t.Helper()
	testenv.Start(t, c, cluster.Command{Node: "n2", Args: []string{"iperf3", "--server", "--one-off"}})
	testenv.Eventually(t, "iperf3 listens", func() bool { return shell(t, c, "n2", "ss -Hltn") != "" })
	var result struct {
		End struct {
			Received struct {
				Rate float64 `json:"bits_per_second"`
			} `json:"sum_received"`
		}
	}
	must(t, json.Unmarshal([]byte(shell(t, c, "n1", "timeout 30 iperf3 --json --client n2 "+options)), &result))
	return result.End.Received.Rate
}

// This one measures, so it wants a machine that is not busy.
func TestEachDirectionHasItsRateAndQueue(t *testing.T) {
	if !testenv.Thorough() {
		t.Skip("set VIANET_THOROUGH=1 to measure a link")
	}
	testenv.Programs(t, "iperf3", "ping", "ss")
	const limit = 50 * time.Millisecond
	config := testenv.Nodes(2)
	config.Topology.Links = []topology.Link{{Endpoints: [2]string{"n1", "n2"}}}
	config.Topology.Link = topology.LinkSettings{
		Rate: 50 * units.Mbit, Limit: units.TimeLimit(limit), Back: topology.Direction{Rate: 5 * units.Mbit},
	}
	for flag, rate := range map[string]units.Rate{"": 50 * units.Mbit, "--reverse": 5 * units.Mbit} {
		t.Run(rate.String(), func(t *testing.T) {
			within := func(what string, got, want, share float64) {
				t.Logf("%s: %.2f, and the setting is %.2f", what, got, want)
				if math.Abs(got-want) > share*want {
					t.Errorf("%s is off by more than %.0f%%", what, 100*share)
				}
			}
			// A rate counts whole frames, of which TCP's payload is 1,448 bytes in 1,514.
			payload := iperf(t, testenv.Cluster(t, config), "--time 4 --omit 1 "+flag)
			within("TCP's frames in Mbit/s", payload*1514/1448/1e6, float64(rate)/1e6, 0.05)

			// TCP backs off from a full queue, and UDP keeps it full.
			c := testenv.Cluster(t, config)
			_, ping := testenv.Start(t, c, cluster.Command{Node: "n1", Args: []string{"sh", "-c", "sleep 1; ping -c 80 -i 0.02 -W 1 n2"}})
			iperf(t, c, fmt.Sprintf("--udp --bitrate %d --time 4 %s", rate*5/4, flag))
			printed, err := io.ReadAll(ping)
			must(t, err)
			var trips []float64
			for _, match := range regexp.MustCompile(`time=([\d.]+) ms`).FindAllStringSubmatch(string(printed), -1) {
				trip, err := strconv.ParseFloat(match[1], 64)
				must(t, err)
				trips = append(trips, trip)
			}
			if len(trips) < 10 {
				t.Fatalf("only %d pings were answered", len(trips))
			}
			slices.Sort(trips)
			within("the median ping in ms", trips[len(trips)/2], float64(limit.Milliseconds()), 0.15)
		})
	}
}
