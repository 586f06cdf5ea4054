package compare

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/units"
	"ncclbench/internal/result"
)

func expectRefusal(t *testing.T, baseline, candidate []result.Launch, says string) {
	t.Helper()
	_, err := Launches(baseline, candidate, Options{Threshold: 0.05})
	if exit.CodeOf(err) != exit.Usage || !strings.Contains(err.Error(), says) {
		t.Errorf("got error %v, want a refusal with %q", err, says)
	}
}

// withOneEdited returns the launches with the rows of one launch edited.
func withOneEdited(launches []result.Launch, i int, edit func(*result.Row)) []result.Launch {
	return slices.Concat(launches[:i], edited(launches[i:i+1], edit), launches[i+1:])
}

func TestEveryCandidateLaunchNeedsItsCases(t *testing.T) {
	baseline, candidate := steady("base", 5), steady("new", 3)
	candidate[1].Results = candidate[1].Results[:6]
	expect(t, "a short launch", mustCompare(t, baseline, candidate), Inconclusive, "new1 lacks 50")

	baseline[0].Results = baseline[0].Results[:6]
	c := mustCompare(t, baseline, candidate)
	expect(t, "a short launch on each side", c, Inconclusive, "new1 lacks 50")

	allgather := func(row *result.Row) { row.Collective = "allgather" }
	baseline = slices.Concat(steady("base", 3), edited(steady("other base", 3), allgather))
	candidate = slices.Concat(steady("new", 2), edited(steady("other new", 2), allgather))
	expect(t, "a launch for each collective", mustCompare(t, baseline, candidate), Pass, "")
}

func TestLongStalls(t *testing.T) {
	const size = 64 * units.MiB
	baseline := steady("base", 7)
	for name, stall := range map[string]func(*result.Row){
		"in the median": inPlace(slower(10, size, size)),
		"in the mean": inPlace(func(row *result.Row) {
			if row.Bytes == size {
				row.Mean *= 10
			}
		}),
	} {
		candidate := withOneEdited(steady("new", 7), 2, stall)
		expect(t, name, mustCompare(t, baseline, candidate), Inconclusive, "new2 stalled")

		c, err := Launches(baseline, candidate, Options{Threshold: 100})
		if err != nil {
			t.Fatal(err)
		}
		expect(t, name+", under the threshold", c, Pass, "")
	}

	cycles := withOneEdited(steady("new", 5), 4, slower(10, size, size))
	for _, cycle := range cycles[1:] {
		cycles[0].Results = append(cycles[0].Results, cycle.Results...)
	}
	expect(t, "in one cycle", mustCompare(t, baseline, cycles[:1]), Inconclusive, "new0 stalled")

	soak := steady("new", 1)
	soak[0].Soak = &result.Soak{Intervals: []result.Interval{{}, {ChangePercent: 40}, {}}}
	expect(t, "in a soak", mustCompare(t, baseline, soak), Inconclusive, "40% slower for a while")
}

func TestUnreadFiles(t *testing.T) {
	candidate := steady("new", 2)
	candidate[0].Source = "1.txt"
	for path, verdict := range map[string]Verdict{
		"new/3.log.gz":   Inconclusive,
		"new/3.log.1":    Inconclusive,
		"new/3.txt":      Inconclusive,
		"new/retries":    Inconclusive,
		"new/README.txt": Pass,
		"new/page.html":  Pass,
	} {
		options := Options{Threshold: 0.05, Unread: []string{path}}
		c, err := Launches(steady("base", 3), candidate, options)
		if err != nil {
			t.Fatal(err)
		}
		expect(t, path, c, verdict, "")
	}
}

func TestCopiesOfALog(t *testing.T) {
	log := steady("base", 1)[0]
	log.Tool = result.NCCLTests
	copies := make([]result.Launch, 4)
	for i := range copies {
		copies[i] = result.Launch{Source: fmt.Sprint(i, ".log"), Run: log.Run}
	}
	if c := mustCompare(t, copies, steady("new", 1)); len(c.Baseline.Sources) != 1 {
		t.Errorf("the baseline is %v, want one launch", c.Baseline.Sources)
	}
	expectRefusal(t, copies[:1], copies[1:2], "same launch")
}

func TestUnnamedRunsInOneLog(t *testing.T) {
	unnamed := func(row *result.Row) { row.Collective = result.UnknownCollective }
	inOneLog := edited(steady("job.out#", 3), unnamed)
	expectRefusal(t, inOneLog, edited(steady("new", 1), unnamed), "job.out has several runs")
	expectRefusal(t, edited(steady("base", 3), unnamed), inOneLog, "job.out has several runs")
	expect(t, "named runs", mustCompare(t, steady("job.out#", 3), steady("new", 1)), Pass, "")
}
