package text

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"

	"golang.org/x/perf/benchfmt"

	"ncclbench/internal/result"
)

// awkwardRun returns a run with a correct row, a wrong row and a row that moved no data.
// Its reason and host name contain text that a spreadsheet, GitHub or benchstat would act on.
func awkwardRun() *result.Run {
	series := result.Series{Collective: "reduce", Type: "float", Op: "sum", Root: 1}
	row := func(place result.Placement, bytes int64, check result.Check, bw *float64) result.Row {
		return result.Row{
			Series:    series,
			Placement: place,
			Bytes:     bytes,
			Time:      2.5,
			AlgBW:     bw,
			BusBW:     bw,
			Check:     check,
		}
	}
	return &result.Run{
		Status:  result.Failed,
		Reason:  "a|b\n<img src=x> [c](d) @team\nBenchmarkForged 1 1 ns/op",
		Backend: result.NCCL,
		Ranks:   []result.Rank{{Host: "=1+1;@A1"}},
		Results: []result.Row{
			row(result.OutOfPlace, 1024, result.Correct, new(0.5)),
			row(result.InPlace, 1024, result.Wrong, new(0.5)),
			row(result.OutOfPlace, 2048, result.Unchecked, nil),
		},
	}
}

// shownTwice returns two copies of awkwardRun, printed in the format.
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
		t.Fatalf("got %d records and error %v, want 7 records", len(records), err)
	}
	wantColumns := map[string][]string{
		"bytes":      {"1024", "1024", "2048"},
		"time_us":    {"2.5", "2.5", "2.5"},
		"busbw_gb_s": {"0.5", "0.5", ""},
		"check":      {"ok", "wrong", "unchecked"},
		"launch":     {"1", "1", "1", "2"},
		"first_host": {"'=1+1;'@A1"},
	}
	for column, want := range wantColumns {
		index := slices.Index(records[0], column)
		for i := range want {
			if got := records[i+1][index]; got != want[i] {
				t.Errorf("%s of row %d is %q, want %q", column, i+1, got, want[i])
			}
		}
	}
}

func TestMarkdown(t *testing.T) {
	text := shownTwice(t, "markdown")
	for _, want := range []string{
		"### reduce float sum root 1\n",
		"| 1 KiB | 2.50 | 0.500 | 0.500 | ok | 2.50 | 0.500 | 0.500 | wrong |\n",
		"| 2 KiB | 2.50 | - | - | unchecked |",
		`**Status: failed** (a\|b &lt;img src=x&gt; \[c\](d) @&#8203;team `,
	} {
		if strings.Count(text, want) != 2 {
			t.Errorf("want %q for each run in\n%s", want, text)
		}
	}
}

func TestBenchfmt(t *testing.T) {
	const wantName = "Reduce/type=float/op=sum/root=1/placement=out-of-place/bytes=1024"
	reader := benchfmt.NewReader(strings.NewReader(shownTwice(t, "benchfmt")), "")
	results := 0
	for reader.Scan() {
		results++
		got, ok := reader.Result().(*benchfmt.Result)
		if !ok {
			t.Fatal(reader.Result())
		}
		if got.Name.String() != wantName {
			t.Errorf("the name is %s, want %s", got.Name, wantName)
		}
		if seconds, _ := got.Value("sec/op"); seconds != 2.5e-6 {
			t.Errorf("the time is %g s, want 2.5e-06", seconds)
		}
		if busBW, _ := got.Value("busbw-GB/s"); busBW != 0.5 {
			t.Errorf("busbw is %g, want 0.5", busBW)
		}
		if ranks := got.GetConfig("ranks"); ranks != "1" {
			t.Errorf("ranks is %q, want 1", ranks)
		}
	}
	if results != 2 {
		t.Errorf("got %d results, want 2: the correct row of each run", results)
	}
}

func TestLiveOutputEqualsSaved(t *testing.T) {
	for _, format := range []string{"csv", "markdown", "benchfmt"} {
		var live, saved strings.Builder
		run := awkwardRun()
		view := New(format, &live)
		_ = view.Begin(run)
		_ = view.Rows(run, run.Results[:2])
		soFar := live.String()
		if !strings.Contains(soFar, "2.5") && !strings.Contains(soFar, "2500 ns/op") {
			t.Errorf("%s: the first rows were not printed at once:\n%s", format, soFar)
		}
		_ = view.Rows(run, run.Results[2:])
		_ = view.End(run)

		if err := ShowAll(format, &saved, []*result.Run{run}); err != nil {
			t.Errorf("%s: %v", format, err)
		}
		if live.String() != saved.String() {
			t.Errorf("%s: the outputs differ. Live:\n%s\nSaved:\n%s", format, &live, &saved)
		}
	}
}
