package text

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"

	"golang.org/x/perf/benchfmt"

	"ncclbench/internal/result"
)

// awkwardRun has a sound row, a wrong one, one that did nothing, and text that other programs would act on.
func awkwardRun() *result.Run {
	series := result.Series{Collective: "reduce", Type: "float", Op: "sum", Root: 1}
	row := func(placement result.Placement, bytes int64, check result.Check, bandwidth *float64) result.Row {
		return result.Row{Case: result.Case{Series: series, Placement: placement, Bytes: bytes}, Time: 2.5, AlgBW: bandwidth, BusBW: bandwidth, Check: check}
	}
	return &result.Run{
		Status: result.Failed, Reason: "a|b\n<img src=x> [c](d) @team\nBenchmarkForged 1 1 ns/op", Backend: result.NCCL,
		Ranks: []result.Rank{{Host: "=1+1;@A1"}},
		Results: []result.Row{
			row(result.OutOfPlace, 1024, result.Correct, new(0.5)), row(result.InPlace, 1024, result.Wrong, new(0.5)),
			row(result.OutOfPlace, 2048, result.Unchecked, nil),
		},
	}
}

func shownTwice(t *testing.T, format string) string {
	t.Helper()
	var out strings.Builder
	if err := ShowAll(format, &out, []*result.Run{awkwardRun(), awkwardRun()}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestCSV(t *testing.T) {
	records, err := csv.NewReader(strings.NewReader(shownTwice(t, "csv"))).ReadAll()
	if err != nil || len(records) != 7 {
		t.Fatalf("%d records, error %v", len(records), err)
	}
	for column, want := range map[string][]string{
		"bytes": {"1024", "1024", "2048"}, "time_us": {"2.5", "2.5", "2.5"}, "busbw_gb_s": {"0.5", "0.5", ""},
		"check": {"ok", "wrong", "unchecked"}, "launch": {"1", "1", "1", "2"}, "first_host": {"'=1+1;'@A1"},
	} {
		for i := range want {
			if got := records[i+1][slices.Index(records[0], column)]; got != want[i] {
				t.Errorf("%s of row %d is %q, want %q", column, i+1, got, want[i])
			}
		}
	}
}

func TestMarkdown(t *testing.T) {
	text := shownTwice(t, "markdown")
	for _, want := range []string{
		"### reduce float sum root 1\n", "| 1 KiB | 2.50 | 0.500 | 0.500 | ok | 2.50 | 0.500 | 0.500 | wrong |\n", "| 2 KiB | 2.50 | - | - | unchecked |",
		`**Status: failed** (a\|b &lt;img src=x&gt; \[c\](d) @&#8203;team `,
	} {
		if strings.Count(text, want) != 2 {
			t.Errorf("want %q for each run in\n%s", want, text)
		}
	}
}

func TestBenchfmt(t *testing.T) {
	results := 0
	for in := benchfmt.NewReader(strings.NewReader(shownTwice(t, "benchfmt")), ""); in.Scan(); results++ {
		got, ok := in.Result().(*benchfmt.Result)
		if !ok {
			t.Fatal(in.Result())
		}
		seconds, _ := got.Value("sec/op")
		rate, _ := got.Value("busbw-GB/s")
		if got.Name.String() != "Reduce/type=float/op=sum/root=1/placement=out-of-place/bytes=1024" || seconds != 2.5e-6 || rate != 0.5 || got.GetConfig("ranks") != "1" {
			t.Errorf("got %s %v", got.Name, got.Values)
		}
	}
	if results != 2 {
		t.Errorf("%d results, want the sound row of each run", results)
	}
}

func TestLiveOutputEqualsSaved(t *testing.T) {
	for _, format := range []string{"csv", "markdown", "benchfmt"} {
		var live, saved strings.Builder
		run := awkwardRun()
		view := New(format, &live)
		_, _ = view.Begin(run), view.Rows(run, run.Results[:2])
		streamed := strings.Contains(live.String(), "2.5") || strings.Contains(live.String(), "2500 ns/op")
		_, _ = view.Rows(run, run.Results[2:]), view.End(run)
		if err := ShowAll(format, &saved, []*result.Run{run}); err != nil || !streamed || live.String() != saved.String() {
			t.Errorf("%s: streamed %v, error %v, live:\n%s\nsaved:\n%s", format, streamed, err, &live, &saved)
		}
	}
}
