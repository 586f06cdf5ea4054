package diagnosis_test

import (
	"fmt"
	"strings"
	"testing"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/format/html"
	"ncclbench/internal/format/text"
	"ncclbench/internal/result"
	"ncclbench/internal/verdict/diagnosis"
)

// pairRun is a sweep between two hosts. Without a speed it died before its first row.
func pairRun(a, b, collective string, busBW float64) result.Launch {
	run := &result.Run{Status: result.Failed, Ranks: []result.Rank{{Host: a}, {Rank: 1, Host: b}}}
	for _, bytes := range []int64{8, 1 << 30} {
		if speed := busBW * float64(bytes) / (1 << 30); busBW > 0 {
			run.Status, run.Results = result.OK, append(run.Results, result.Row{
				Case: result.Case{Series: result.Series{Collective: collective}, Placement: result.OutOfPlace, Bytes: bytes}, AlgBW: &speed, BusBW: &speed,
			})
		}
	}
	return result.Launch{Source: a + "-" + b, Run: run}
}

func TestSavedRuns(t *testing.T) {
	allPairs := func(speed func(a, b int) float64, more ...result.Launch) (launches []result.Launch) {
		for a := range 5 {
			for b := range a {
				launches = append(launches, pairRun(fmt.Sprint("n", a), fmt.Sprint("n", b), "allreduce", speed(a, b)))
			}
		}
		return append(launches, more...)
	}
	except := func(speed float64, holds func(a, b int) bool) func(a, b int) float64 {
		return func(a, b int) float64 { return map[bool]float64{true: speed, false: 40}[holds(a, b)] }
	}
	healthy := func(_, _ int) float64 { return 40 }
	for _, c := range []struct {
		launches []result.Launch
		code     exit.Code
		want     string
	}{
		{allPairs(except(20, func(a, b int) bool { return a == 3 || b == 3 })), 1, "FAIL: 1 suspect: n3."},
		{allPairs(except(0, func(a, _ int) bool { return a == 4 })), 1, "Suspect: n4: fails"},
		{allPairs(except(0, func(a, b int) bool { return a == 4 && b == 0 })), 0, "Note: n0 with n4"},
		{allPairs(except(20, func(a, b int) bool { return a == 4 && b == 0 })), 5, "a repeat would settle it"},
		{allPairs(healthy, pairRun("n0", "n1", "alltoall", 5), pairRun("n1", "n2", "alltoall", 5)), 0, "PASS"},
		{allPairs(healthy, pairRun("n0", "new", "", 0)), 5, "cannot tell which of new"},
	} {
		r, err := diagnosis.FromLaunches(c.launches, diagnosis.Options{Threshold: diagnosis.DefaultThreshold})
		var out strings.Builder
		if err != nil || text.WriteDiagnosis(&out, r) != nil || r.ExitCode != c.code || !strings.Contains(out.String(), c.want) {
			t.Errorf("want exit code %d and %q; got %v and\n%s", c.code, c.want, err, &out)
		}
	}
}

func TestHostNamesStayText(t *testing.T) {
	const hostile = "<b>$(reboot)\n"
	r, _ := diagnosis.FromLaunches([]result.Launch{
		pairRun("a", "b", "x", 40), pairRun("a", hostile, "x", 1), pairRun("b", hostile, "x", 1),
	}, diagnosis.Options{Threshold: diagnosis.DefaultThreshold})
	var list, page strings.Builder
	if text.WriteExclude(&list, r) != nil || html.Diagnosis(r).Write(&page) != nil || list.String() != "_b___reboot__\n" || strings.Contains(page.String(), "<b>$") {
		t.Errorf("the list is %q, or the page has markup from a log", &list)
	}
}
