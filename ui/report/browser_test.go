package report

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/vianet/vianet/internal/check/testenv"
	"github.com/vianet/vianet/scenarios"
	"github.com/vianet/vianet/trace"
)

// findings are what testdata/probe.js sees of a page.
type findings struct {
	Injected                          bool
	Title, Text, Style, Background    string
	Tags, Attributes, Links, Headings []string
	Drawn                             map[string]int
	Overflow, Scripts                 int
}

// browse opens the page in a narrow, dark window, and counts what each selector draws.
// It first removes the page's security policy, which would hide a script that got in.
func browse(t *testing.T, page string, selectors []string) (seen findings) {
	list, err := json.Marshal(selectors)
	testenv.Must(t, err)
	policy := regexp.MustCompile(`<meta http-equiv="Content-Security-Policy" content="default-src 'none';[^>]*>`)
	if !policy.MatchString(page) {
		t.Error("the page has no security policy")
	}
	probe(t, policy.ReplaceAllLiteralString(page, ""), "testdata/probe.js", fmt.Sprintf("const selectors = %s;", list), &seen)
	return seen
}

// probe opens the page with a script ahead of its security policy, and decodes what the script passes to finish.
func probe(t *testing.T, page, script, settings string, into any) {
	testenv.Programs(t, "chromium")
	source, err := os.ReadFile(script)
	testenv.Must(t, err)
	const charset = `<meta charset="utf-8">`
	const finish = `const finish = (seen) => { document.documentElement.textContent = "findings:" + encodeURIComponent(JSON.stringify(seen)) + ":"; };`
	page = strings.Replace(page, charset, fmt.Sprintf(`%s<script id="probe">%s %s %s</script>`, charset, finish, settings, source), 1)
	file := filepath.Join(t.TempDir(), "report.html")
	testenv.Must(t, os.WriteFile(file, []byte(page), 0o600))

	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + t.TempDir(),
		"--window-size=500,800", "--blink-settings=preferredColorScheme=0", "--dump-dom", "file://" + file,
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*testenv.Timeout)
	defer cancel()
	var complaints strings.Builder
	chromium := exec.CommandContext(ctx, "chromium", flags...)
	chromium.Stderr = &complaints
	dom, err := chromium.Output()
	found := regexp.MustCompile(`findings:(%[^:]+):`).FindSubmatch(dom)
	if err != nil || found == nil {
		t.Fatalf("no findings (%v):\n%s", err, &complaints)
	}
	decoded, err := url.PathUnescape(string(found[1]))
	testenv.Must(t, err)
	testenv.Must(t, json.Unmarshal([]byte(decoded), into))
}

// hostile is markup that would run if it were not escaped, and a terminal escape.
func hostile(where string) string {
	return where + `"'></title></pre></svg><script>injected=true</script><img src=x onerror="injected=true">` + "\x1b[31m"
}

// inject puts hostile text wherever a user's can be, and returns the names of those places.
func inject(s *scenarios.Scenario, run *scenarios.CaseResult) []string {
	s.Name, s.Description, s.Cases[0].Description = hostile("name"), hostile("description"), hostile("about")
	run.Name, run.Failure.Detail, run.Metrics = hostile("case"), hostile("detail"), map[string]float64{hostile("metric"): 1}
	run.Rules[0].Name, run.Rules[2].Name = hostile("untimed"), hostile("cut")
	for i, e := range run.Timeline {
		if e.Rule == "cut" {
			run.Timeline[i].Rule = hostile("cut")
		}
	}
	run.Timeline = slices.Insert(run.Timeline, len(run.Timeline)-1,
		trace.Event{At: run.Elapsed, Node: "n2", Kind: trace.Log, Command: hostile("command"), Text: hostile("line")},
		trace.Event{At: run.Elapsed, Node: "n2", Kind: trace.Log, Text: "\x00\xff\r\u202e<!--"},
		trace.Event{At: run.Elapsed, Node: "n2", Kind: trace.Log, Text: strings.Repeat("x", 1<<20)})
	for _, f := range run.Trace.Frames {
		if len(f.Hits) > 0 && f.Hits[0].Action == trace.Drop {
			f.Hits[0].Rule = hostile("hit")
		}
	}
	return []string{"name", "description", "about", "case", "detail", "metric", "untimed", "rule cut", "dropped by hit", "command", "line"}
}

func TestInChromium(t *testing.T) {
	s, result := run(t, "testdata/faults.yaml")
	gallery, more := run(t, "multivisend")
	s.Cases, result.Cases = append(s.Cases, gallery.Cases...), append(result.Cases, more.Cases...)
	places := inject(s, &result.Cases[0])
	drawn := map[string]int{
		".banner.bad": 1, ".cases tbody tr": len(s.Cases), "section": len(s.Cases),
		"#case-1 .diagram rect": 8, "#case-1 .diagram rect.failed": 1, "#case-1 .diagram path.lost": 1,
		"#case-1 .node-lane": 4, "#case-1 .band.halted": 1, "#case-1 .track .is-failure": 1, "#case-1 .outage": 2,
		"#case-1 .plot path": 1, "#case-1 .lane.lost rect": 1, "#case-1 .lane.timed": 2,
		"#case-1 .rules tbody tr": 5, "#case-1 .ladder .lost": 1, "#case-1 .ladder .late": 1,
	}
	seen := browse(t, render(t, s, result), slices.Collect(maps.Keys(drawn)))

	if seen.Injected || seen.Scripts != 1 || slices.Contains(seen.Tags, "img") {
		t.Errorf("markup got in: ran %v, tags %v", seen.Injected, seen.Tags)
	}
	shown := func(where string) string { return strings.ReplaceAll(hostile(where), "\x1b", `\x1b`) }
	for _, where := range places {
		if !strings.Contains(seen.Text, shown(where)) {
			t.Errorf("the %s is not shown as text", where)
		}
	}
	if !strings.Contains(seen.Text, `\x00\xff\r\u202e<!--`) || !strings.Contains(seen.Text, "xxx...") {
		t.Error("the binary line is not spelt out, or the huge one is not cut short")
	}
	if !strings.HasPrefix(seen.Title, shown("name")) {
		t.Errorf("the title is %q", seen.Title)
	}
	loads := regexp.MustCompile(`(^| )(src|srcset|data|poster|action|xlink:href|on[a-z]+)( |$)`).FindString(strings.Join(seen.Attributes, " "))
	if loads += regexp.MustCompile(`url\(|@import`).FindString(seen.Style); loads != "" || len(seen.Links) > 0 {
		t.Errorf("the page leads outside itself: %s %v", loads, seen.Links)
	}
	if want := []string{"Timeline", "Frames around the failure", "Counts", "Metrics", "Topology", "Throughput", "Rules"}; !slices.Equal(seen.Headings, want) {
		t.Errorf("the headings are %q, want %q", seen.Headings, want)
	}
	if !maps.Equal(seen.Drawn, drawn) {
		t.Errorf("drawn %v, want %v", seen.Drawn, drawn)
	}
	if seen.Background != "rgb(16, 20, 25)" || seen.Overflow > 0 {
		t.Errorf("in a dark, narrow window the page is %s, and %d pixels too wide", seen.Background, seen.Overflow)
	}
}
