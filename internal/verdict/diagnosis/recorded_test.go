package diagnosis_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/format/html"
	"ncclbench/internal/format/text"
	"ncclbench/internal/result"
	"ncclbench/internal/verdict/diagnosis"
)

var defaultOptions = diagnosis.Options{Threshold: diagnosis.DefaultThreshold}

// pairRun returns a sweep between two hosts. If busBW is 0, the run died before its first row.
func pairRun(a, b, collective string, busBW float64) result.Launch {
	run := &result.Run{Status: result.Failed, Ranks: []result.Rank{{Host: a}, {Rank: 1, Host: b}}}
	if busBW > 0 {
		run.Status = result.OK
		for _, bytes := range []int64{8, 1 << 30} {
			speed := busBW * float64(bytes) / (1 << 30)
			run.Results = append(run.Results, result.Row{
				Collective: collective,
				Placement:  result.OutOfPlace,
				Bytes:      bytes,
				AlgBW:      &speed,
				BusBW:      &speed,
			})
		}
	}
	return result.Launch{Source: a + "-" + b, Run: run}
}

// allPairs returns a run for each pair of the hosts n0 to n4, followed by more. In each call of
// speed, a is greater than b.
func allPairs(speed func(a, b int) float64, more ...result.Launch) (launches []result.Launch) {
	for a := range 5 {
		for b := range a {
			launch := pairRun(fmt.Sprint("n", a), fmt.Sprint("n", b), "allreduce", speed(a, b))
			launches = append(launches, launch)
		}
	}
	return append(launches, more...)
}

func healthy(_, _ int) float64 { return 40 }

// except gives the pairs that match another speed. All other pairs are healthy.
func except(speed float64, matches func(a, b int) bool) func(a, b int) float64 {
	return func(a, b int) float64 {
		if matches(a, b) {
			return speed
		}
		return healthy(a, b)
	}
}

func TestSavedRuns(t *testing.T) {
	for _, c := range []struct {
		launches []result.Launch
		code     exit.Code
		want     string
	}{
		{
			launches: allPairs(except(20, func(a, b int) bool { return a == 3 || b == 3 })),
			code:     exit.BadVerdict,
			want:     "FAIL: 1 suspect: n3.",
		},
		{
			launches: allPairs(except(0, func(a, _ int) bool { return a == 4 })),
			code:     exit.BadVerdict,
			want:     "Suspect: n4: fails",
		},
		{
			launches: allPairs(except(0, func(a, b int) bool { return a == 4 && b == 0 })),
			code:     exit.Inconclusive,
			want:     "In doubt: n0 with n4",
		},
		{
			launches: allPairs(except(20, func(a, b int) bool { return a == 4 && b == 0 })),
			code:     exit.Inconclusive,
			want:     "Measure this pair again",
		},
		{
			launches: allPairs(healthy,
				pairRun("n0", "n1", "alltoall", 5), pairRun("n1", "n2", "alltoall", 5)),
			code: exit.OK,
			want: "PASS",
		},
		{
			launches: allPairs(healthy, pairRun("n0", "new", "", 0)),
			code:     exit.Inconclusive,
			want:     "cannot tell which of new",
		},
	} {
		r, err := diagnosis.FromLaunches(c.launches, nil, defaultOptions)
		if err != nil {
			t.Fatal(err)
		}
		var out strings.Builder
		if err := text.WriteDiagnosis(&out, r); err != nil {
			t.Fatal(err)
		}
		if r.ExitCode != c.code || !strings.Contains(out.String(), c.want) {
			t.Errorf("want exit code %d and %q; got %d and\n%s", c.code, c.want, r.ExitCode, &out)
		}
	}
}

func judgeSaved(t *testing.T, launches []result.Launch, unread ...string) *diagnosis.Report {
	t.Helper()
	r, err := diagnosis.FromLaunches(launches, unread, defaultOptions)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestAHostWhoseRunsAllFailIsNamed(t *testing.T) {
	for name, spoil := range map[string]func(*result.Run){
		"after its rows": func(run *result.Run) { run.Status = result.Failed },
		"by a timeout":   func(run *result.Run) { run.Status = result.Timeout },
		"by wrong data":  func(run *result.Run) { run.Results[0].Check = result.Wrong },
		"before it lists its hosts": func(run *result.Run) {
			*run = result.Run{Status: result.Failed}
		},
	} {
		t.Run(name, func(t *testing.T) {
			launches := allPairs(healthy)
			for _, launch := range launches {
				if slices.Contains(launch.Hosts(), "n2") {
					spoil(launch.Run)
				}
			}
			r := judgeSaved(t, launches)
			wantVerdict(t, r, exit.BadVerdict, "1 suspect: n2.")
			if got := healthyHosts(r); len(got) != 4 || slices.Contains(got, "n2") {
				t.Errorf("the healthy hosts are %v", got)
			}
		})
	}
}

func TestAnUnreadRunPreventsAPass(t *testing.T) {
	wantVerdict(t, judgeSaved(t, allPairs(healthy), "logs/README", "logs/plot.png"), exit.OK)

	r := judgeSaved(t, allPairs(healthy), "n0/retry_n3_n14.log.gz")
	wantVerdict(t, r, exit.Inconclusive, "could not be read, and may be runs: n0/retry_n3_n14")
	if got := healthyHosts(r); len(got) != 4 || slices.Contains(got, "n3") {
		t.Errorf("the healthy hosts are %v; want all but n3", got)
	}
}

// On a cluster in use, some runs are slow or fail, whichever hosts they have.
func TestBadRunsAtRandomBlameNobody(t *testing.T) {
	const fleets, hosts = 100, 17
	blamed, found := 0, 0
	for seed := range uint64(fleets) {
		random := rand.New(rand.NewPCG(seed, 0))
		judge := func(badHost int) *diagnosis.Report {
			var launches []result.Launch
			for a := range hosts {
				for b := range a {
					speed := 24.0
					if a%2 != b%2 {
						speed = 14 * (1 + 0.08*random.NormFloat64())
					}
					switch dice := random.Float64(); {
					case dice < 0.02 || (dice < 0.7 && (a == badHost || b == badHost)):
						speed = 0
					case dice > 0.94:
						speed /= 2
					}
					launches = append(launches,
						pairRun(fmt.Sprint("n", a), fmt.Sprint("n", b), "alltoall", speed))
				}
			}
			return judgeSaved(t, launches)
		}
		r := judge(-1)
		blamed += len(r.Suspects)
		if len(r.Islands) != 2 || r.ExitCode != exit.BadVerdict {
			t.Errorf("want two islands:\n%s", printed(t, r))
		}
		if slices.Equal(suspectHosts(judge(5)), []string{"n5"}) {
			found++
		}
	}
	if blamed > 2 || found < 90 {
		t.Errorf("%d healthy hosts are blamed, and %d of %d bad ones found", blamed, found, fleets)
	}
}

func TestHostNamesStayText(t *testing.T) {
	const hostile = "<b>$(reboot)\n"
	r, _ := diagnosis.FromLaunches([]result.Launch{
		pairRun("a", "b", "x", 40),
		pairRun("a", hostile, "x", 1),
		pairRun("b", hostile, "x", 1),
	}, nil, defaultOptions)
	var list, page strings.Builder
	if err := text.WriteExclude(&list, r); err != nil || list.String() != "_b___reboot__\n" {
		t.Errorf("the exclude list is %q, with error %v", &list, err)
	}
	if err := html.Diagnosis(r).Write(&page); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(page.String(), "<b>$") {
		t.Error("the page has markup from a host name")
	}
}
