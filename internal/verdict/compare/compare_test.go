package compare

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/units"
	"ncclbench/internal/result"
)

// newLaunch returns a launch with 56 rows in each series: 8 B to 1 GiB, in both placements.
func newLaunch(name string, series int, edit func(*result.Row)) result.Launch {
	gpu := &result.GPU{Name: "H100"}
	run := &result.Run{
		Format: result.Format, Status: result.OK, Backend: result.NCCL, Results: make([]result.Row, 56*series),
		Libraries: result.Libraries{NCCL: result.Library{Version: "2.28.3"}},
		Method:    result.Method{Statistic: result.Median, Across: result.Slowest},
		Ranks:     []result.Rank{{Host: "east", GPU: gpu}, {Rank: 1, Host: "east", GPU: gpu}},
	}
	bandwidth := 1.0
	for i := range run.Results {
		row := &run.Results[i]
		row.Series = result.Series{Collective: "reduce", Type: "float", Op: "sum", Root: i / 56}
		row.Placement, row.Bytes = []result.Placement{result.OutOfPlace, result.InPlace}[i%2], 8<<(i%56/2)
		row.Time, row.AlgBW, row.BusBW, row.Check = 10+float64(row.Bytes)/2e5, &bandwidth, &bandwidth, result.Correct
		edit(row)
	}
	return result.Launch{Source: name, Run: run}
}

// steady returns launches whose rows scatter by half a percent.
func steady(name string, count int) []result.Launch {
	random := rand.New(rand.NewPCG(uint64(len(name)), uint64(count)))
	launches := make([]result.Launch, count)
	for i := range launches {
		launches[i] = newLaunch(fmt.Sprint(name, i), 1, func(row *result.Row) {
			row.Time *= math.Exp(0.005 * random.NormFloat64())
			row.Mean = row.Time * 1.01
		})
	}
	return launches
}

// edited returns copies of launches with each row edited.
func edited(launches []result.Launch, edit func(*result.Row)) []result.Launch {
	copies := slices.Clone(launches)
	for i := range copies {
		run := *copies[i].Run
		run.Results, copies[i].Run = slices.Clone(run.Results), &run
		for n := range run.Results {
			edit(&run.Results[n])
		}
	}
	return copies
}

func slower(factor float64, from, to int64) func(*result.Row) {
	return func(row *result.Row) {
		if row.Bytes >= from && row.Bytes <= to {
			row.Time, row.Mean = row.Time*factor, row.Mean*factor
		}
	}
}

func inPlace(edit func(*result.Row)) func(*result.Row) {
	return func(row *result.Row) {
		if row.Placement == result.InPlace {
			edit(row)
		}
	}
}

func mustCompare(t testing.TB, baseline, candidate []result.Launch, allow ...string) *Comparison {
	t.Helper()
	c, err := Launches(baseline, candidate, Options{Threshold: 0.05, Allow: allow})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func expect(t *testing.T, name string, c *Comparison, verdict Verdict, says string) {
	t.Helper()
	if text := fmt.Sprint(c.Sections()); c.Verdict != verdict || c.ExitCode != verdict.ExitCode() || !strings.Contains(text, says) {
		t.Errorf("%s: got %s, want %s with %q in %s", name, c.Verdict, verdict, says, text)
	}
}

func TestSpeedVerdicts(t *testing.T) {
	const large, all = 64 * units.MiB, units.TiB
	stalls := func(row *result.Row) { row.Mean = 1.6 * row.Time }
	for name, test := range map[string]struct {
		baseline, candidate int
		edit                func(*result.Row)
		verdict             Verdict
		says                string
	}{
		"under the threshold":       {7, 3, slower(1.04, 0, all), Pass, ""},
		"faster":                    {7, 1, slower(0.5, 0, all), Pass, ""},
		"a band":                    {3, 1, slower(1.15, 16*units.MiB, all), Regression, "reduce float sum root 0, 16 MiB to 1 GiB in-place: +1"},
		"one placement":             {7, 1, inPlace(slower(1.08, 0, 64*units.KiB)), Regression, "8 B to 64 KiB in-place"},
		"one size, twice":           {7, 1, slower(1.2, large, large), Regression, "64 MiB out-of-place"},
		"one reading":               {7, 1, inPlace(slower(3, large, large)), Inconclusive, "launch the candidate 3 times"},
		"one reading, three times":  {7, 3, inPlace(slower(1.1, large, large)), Regression, "64 MiB in-place"},
		"few launches, alike":       {1, 1, slower(1.03, 0, all), Pass, ""},
		"few launches, slower":      {2, 5, slower(1.2, 0, all), Inconclusive, "save at least 3"},
		"few launches, gross":       {1, 1, slower(1.3, 16*units.MiB, all), Regression, "interval unknown"},
		"few launches, one size":    {1, 1, slower(3, 8, 8), Inconclusive, "save at least 3"},
		"new stalls":                {5, 1, stalls, Regression, "stalls: +58"},
		"a mean short of a stall":   {5, 1, func(row *result.Row) { row.Mean = 1.15 * row.Time }, Pass, ""},
		"wrong data":                {1, 1, inPlace(func(row *result.Row) { row.Check = result.Wrong }), Regression, "wrong data, first in reduce float sum root 0, 8 B in-place"},
		"unchecked":                 {5, 1, func(row *result.Row) { row.Check = result.Unchecked }, Inconclusive, "run it with -c 1"},
		"no shared case":            {5, 1, func(row *result.Row) { row.Type = "half" }, Inconclusive, "share no case"},
		"rows that now do nothing":  {5, 1, inPlace(func(row *result.Row) { row.AlgBW = nil }), Inconclusive, "lacks 28 cases"},
		"a launch that did nothing": {5, 1, func(row *result.Row) { row.Bytes = 0 }, Inconclusive, "no row that moved data"},
	} {
		expect(t, name, mustCompare(t, steady("base", test.baseline), edited(steady("new", test.candidate), test.edit)), test.verdict, test.says)
	}
}

func TestTheLaunchIsTheUnit(t *testing.T) {
	everything := func(factor float64) func(*result.Row) { return slower(factor, 0, units.TiB) }
	base := steady("base", 4)
	shifted := slices.Concat(edited(base[:2], everything(0.95)), edited(base[2:], everything(1.05)))
	expect(t, "launch-wide shifts", mustCompare(t, shifted, edited(steady("new", 1), everything(1.1))), Inconclusive, "within the noise")

	candidate := steady("new", 3)
	expect(t, "one slow launch of three", mustCompare(t, base, append(edited(candidate[:1], everything(2)), candidate[1:]...)), Inconclusive, "a minority")

	slow := edited(steady("new", 1), everything(1.1))
	expect(t, "copies", mustCompare(t, slices.Repeat(base[:1], 5), slow), Inconclusive, "same launch as")
	expect(t, "the candidate among the baseline", mustCompare(t, append(slices.Clone(base), slow...), slow), Regression, "same launch as the candidate")

	pieces := steady("base", 4)
	for i := range pieces {
		pieces[i].Results = slices.DeleteFunc(pieces[i].Results, func(row result.Row) bool { return octaveOf(row.Bytes)%4 != i })
	}
	expect(t, "launches of different sizes", mustCompare(t, pieces, slow), Inconclusive, "save at least 3")

	cycles := steady("base", 5)
	for cycle, launch := range cycles[1:] {
		cycles[0].Results = append(cycles[0].Results, edited([]result.Launch{launch}, func(row *result.Row) { row.Cycle = cycle + 1 })[0].Results...)
	}
	expect(t, "cycles", mustCompare(t, cycles[:1], slow), Inconclusive, "save at least 3")
}

func TestOutliers(t *testing.T) {
	const size = 64 * units.MiB
	withOutlier := func(edit func(*result.Row)) []result.Launch {
		base := steady("base", 7)
		return append(edited(base[:1], edit), base[1:]...)
	}
	band := edited(steady("new", 1), inPlace(slower(1.1, 16*units.MiB, units.TiB)))
	expect(t, "a spike hides no band", mustCompare(t, withOutlier(inPlace(slower(10, size, size))), band), Regression, "16 MiB to 1 GiB in-place")
	one := edited(steady("new", 1), slower(1.3, size, size))
	expect(t, "a machine with disturbances", mustCompare(t, withOutlier(slower(1.5, 8, 8)), one), Inconclusive, "launch the candidate 3 times")
}

func TestEndings(t *testing.T) {
	for code, verdict := range map[exit.Code]Verdict{exit.BadVerdict: Regression, exit.Machine: Inconclusive, exit.Timeout: Inconclusive, 130: Inconclusive} {
		candidate := steady("new", 3)
		_ = candidate[2].End(exit.Errorf(code, "the cause"))
		expect(t, fmt.Sprint("exit code ", code), mustCompare(t, steady("base", 3), candidate), verdict, "the cause")
	}
	baseline := steady("base", 2)
	_ = baseline[0].End(exit.Errorf(exit.Machine, "no driver"))
	expect(t, "a dead baseline launch", mustCompare(t, baseline, steady("new", 1)), Pass, "base0 is left out of the baseline")
	if _, err := Launches(baseline[:1], steady("new", 1), Options{}); exit.CodeOf(err) != exit.Usage {
		t.Errorf("a baseline of dead launches gives %v", err)
	}
	unchecked := edited(steady("new", 1), func(row *result.Row) { row.Check = result.Unchecked })
	expect(t, "all differences allowed", mustCompare(t, steady("base", 3), unchecked, "all"), Inconclusive, "unchecked")
	expect(t, "unchecked allowed", mustCompare(t, steady("base", 3), unchecked, "unchecked"), Pass, "")
}

func TestDifferences(t *testing.T) {
	for _, test := range []struct {
		name, allowance string
		edit            func(*result.Run)
	}{
		{"rank count", "ranks", func(r *result.Run) { r.Ranks = r.Ranks[:1] }},
		{"host count", "hosts", func(r *result.Run) { r.Ranks[1].Host = "west" }},
		{"backend", "backend", func(r *result.Run) { r.Backend = result.MPI }},
		{"GPU model", "gpu", func(r *result.Run) { r.Ranks[1].GPU.Name = "H200" }},
		{"GPU sharing", "sharing", func(r *result.Run) { r.SharedGPU = true }},
		{"(-G)", "method", func(r *result.Run) { r.Method.GraphLaunches = 5 }},
		{"(-R)", "method", func(r *result.Run) { r.Method.Registration = result.Local }},
		{"(-m)", "method", func(r *result.Run) { r.Method.Aggregate = 4 }},
		{"(-z)", "method", func(r *result.Run) { r.Method.Blocking = result.WaitOnly }},
		{"split", "method", func(r *result.Run) { r.Ranks[1].Group = 1 }},
		{"NCCL: baseline 2.28.3, candidate 2.28.3 or 2.29.1", "", func(r *result.Run) { r.Libraries.NCCL.Version = "2.29.1" }},
		{"NCCL_MAX_CTAS: baseline unset, candidate 2 or unset", "", func(r *result.Run) { r.Settings = map[string]string{"NCCL_MAX_CTAS": "2"} }},
	} {
		baseline, candidate := steady("base", 3), steady("new", 2)
		test.edit(candidate[1].Run)
		_, err := Launches(baseline, candidate, Options{Threshold: 0.05})
		if test.allowance != "" && (exit.CodeOf(err) != exit.Usage || !strings.Contains(err.Error(), test.name) || !strings.HasSuffix(err.Error(), "--allow "+test.allowance)) {
			t.Errorf("%s: got error %v", test.name, err)
		}
		expect(t, test.name, mustCompare(t, baseline, candidate, test.allowance), Pass, test.name)
	}
}

func TestPeerBaseline(t *testing.T) {
	baseline, candidate := steady("base", 1), steady("new", 1)
	baseline[0].Tool, baseline[0].Method = result.NCCLTests, result.Method{Statistic: result.Mean, Threads: 1, Iterations: 50, Aggregate: 2}
	if _, err := Launches(baseline, candidate, Options{}); err == nil || !strings.Contains(err.Error(), "run the candidate with -n 50 -a 1 -m 2\n") {
		t.Errorf("got error %v", err)
	}
	candidate[0].Method = result.Method{Statistic: result.Mean, Across: result.MeanRank, Iterations: 50, Aggregate: 2}
	expect(t, "the peer's method", mustCompare(t, baseline, candidate), Pass, "")
}
