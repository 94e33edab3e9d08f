package main

import (
	"encoding/json"
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestResultsAreWrittenThreeWays(t *testing.T) {
	const title = `a <b> & "c" %d.sql`
	out := &section{suite: "own", title: "Title"}
	h := &harness{peers: []peer{{name: "slow"}, {name: "quick"}}}
	ours, peers := out.local("ours"), h.rivals(out, "through %s")
	ours.times = []time.Duration{time.Second, 2 * time.Second, 9 * time.Second}
	peers[0].times, peers[1].times = []time.Duration{8 * time.Second}, []time.Duration{3 * time.Second}
	out.againstPeers("Cold", ours, peers, 2)
	out.againstPeers("With no peer", ours, nil, 2)
	out.slowdown("Warm", ours, peers[1], 1.15)
	out.chart(title, append(peers, ours))
	name := filepath.Join(t.TempDir(), "new dir", "my run")
	if err := (results{conditions{Command: commandLine([]string{"--data", "it's `x`"})}, []*section{out}}).write(name); err != nil {
		t.Fatal(err)
	}
	read := func(extension string) []byte {
		data, err := os.ReadFile(name + extension)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}

	for _, want := range []string{
		"`` go run ./bench --data 'it'\\''s `x`' ``", "(my%20run.svg)",
		"| Cold, against the best peer (quick) | 1.50x as fast | at least 2x | **no** |\n| Warm | 0.67x the time | at most 1.15x | yes |",
	} {
		if text := string(read(".md")); !strings.Contains(text, want) {
			t.Errorf("no %q in\n%s", want, text)
		}
	}
	var parsed document
	if err := json.Unmarshal(read(".json"), &parsed); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(workDocument{Name: "ours", Median: 2, Min: 1, Max: 9, Runs: []float64{1, 2, 9}}, parsed.Suites[0].Work[0]); diff != "" {
		t.Error(diff)
	}
	var chart struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal(read(".svg"), &chart); err != nil || !slices.Contains(chart.Texts, title) || !slices.Contains(chart.Texts, "2.000 s") {
		t.Errorf("the chart says %q: %v", chart.Texts, err)
	}
}

func TestQueriesSplitOnlyAtBareSemicolons(t *testing.T) {
	got := splitQueries("-- it's; first\nselect ';', 'a'';--' as \"x;\" /* ; */;;\nselect $$;$$, e'\\';', 5 % 2; -- the end")
	if diff := cmp.Diff([]string{`select ';', 'a'';--' as "x;"`, `select $$;$$, e'\';', 5 % 2`}, got); diff != "" {
		t.Error(diff)
	}
}
