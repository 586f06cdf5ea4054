package test

import (
	"fmt"
	"slices"
	"testing"

	"ncclbench/internal/result"
)

// matchesModel compares a row with the model that the times of the fakes follow. A busy machine
// can only add to those times, so a row must never be below the model. Its best batch must be far
// closer to the model than any wrong way of timing would put it.
func matchesModel(p *process, row result.Row, model float64) {
	p.t.Helper()
	if row.Time < 0.97*model || float64(slices.Min(row.Samples)) > 1.4*model {
		p.fail("%s took %g µs in batches of %d, with samples %v; the model says %g",
			row.Case, row.Time, row.Iterations, row.Samples, model)
	}
}

// Calls to the fakes only queue work, so a loop that did not wait would report far too little.
func TestTheClockRunsUntilTheDeviceIsIdle(t *testing.T) {
	const operation = 5000 // µs
	l := launch{args: "allreduce -g 2 -b 1K -e 1K -n 4 --format json"}
	p := onFakes(t, l, fmt.Sprint("FAKE_OP_US=", operation)).run(t)
	for _, row := range p.passes(2, 1).Results {
		if row.Time < 0.97*operation {
			p.fail("%s took %g µs; the model says at least %d", row.Case, row.Time, operation)
		}
	}
}

func TestTimesFollowTheFakesModel(t *testing.T) {
	const (
		operation = 5000   // µs
		hop       = 20_000 // µs
		ranks     = 3
	)
	model := []string{fmt.Sprint("FAKE_OP_US=", operation), fmt.Sprint("FAKE_HOP_US=", hop)}
	// One operation alone takes nine times as long as each further one in a batch.
	chain := operation + (ranks-1)*hop/20.0
	for flags, want := range map[string]map[string]float64{
		"--max-time 500ms":      {"allreduce": operation, "broadcast": chain, "reduce": chain},
		"--max-time 900ms -G 2": {"broadcast": operation + (ranks-1)*hop/40.0},
	} {
		args := fmt.Sprintf("run -g %d -b 1K -e 1K --format json %s", ranks, flags)
		for collective := range want {
			args += " " + collective
		}
		p := onFakes(t, launch{args: args}, model...).run(t)
		for _, row := range p.passes(ranks, len(want)).Results {
			matchesModel(p, row, want[row.Collective])
		}
	}
}

func TestBatchesAcrossHostsAreNeverLongerThanTwenty(t *testing.T) {
	p := onHosts(t, 2, "broadcast --backend mpi -e 64 --format json").run(t)
	for _, row := range p.passes(2, 1).Results {
		if row.Iterations > 20 {
			p.fail("%s has batches of %d", row.Case, row.Iterations)
		}
	}
}
