package test

import (
	"path/filepath"
	"testing"

	"ncclbench/internal/result"
)

// soaks requires the JSON result of a soak with correct data. On the mpi backend, a machine that
// gets busy really does slow a soak down. So the soak may fail, but only for that reason.
func (p *process) soaks() *result.Run {
	p.t.Helper()
	run := p.result()
	switch {
	case run.Soak == nil || run.WrongData != "":
		p.fail("soak %+v, wrong data %q", run.Soak, run.WrongData)
	case run.Soak.Starved:
		p.exits(5)
	case run.Soak.Slowdown != nil:
		p.exits(1)
	default:
		p.exits(0)
	}
	return run
}

func TestASoakThatSlowsDownFails(t *testing.T) {
	const soak = "allreduce -g 2 -b 1K -e 1K -n 2 --duration 2s --save "
	folder := t.TempDir()
	slowed := filepath.Join(folder, "slowed.json")
	// The modelled times are far above what a busy machine adds to them.
	const before, after = 20_000, 100_000 // µs
	p := onFakes(t, launch{args: soak + slowed},
		"FAKE_OP_US=20000", "FAKE_LATER_OP_US=100000", "FAKE_LATER_AFTER=12").run(t)
	p.complains(1, `the soak ended slower than it began: allreduce float sum took \d+% longer`).
		prints("FAILED: the soak ended slower than it began")
	run, err := readResult(slowed)
	must(t, err)
	if run.Soak.Slowdown == nil || len(run.Results) != 2 {
		p.fail("saved %d rows and the soak %+v", len(run.Results), run.Soak)
	}
	for _, row := range run.Results {
		coversAll := row.Cycles == run.Soak.Cycles && len(row.Samples) == len(run.Soak.Intervals)
		if !coversAll || row.Time < 0.97*after || row.Samples[0] > 3*before {
			p.fail("the row does not cover the whole soak: %+v", row)
		}
	}

	steady := filepath.Join(folder, "steady.json")
	onFakes(t, launch{args: soak + steady}, "FAKE_OP_US=20000").run(t).exits(0)
	launch{args: "compare " + steady + " " + slowed}.run(t).exits(1).prints(`\+\d{3}[.\d]*%`)
}
