package sweep

import (
	"slices"
	"time"

	"ncclbench/internal/base/console"
	"ncclbench/internal/job"
	"ncclbench/internal/result"
	"ncclbench/internal/verdict/soak"
)

// soak repeats the sweep until the duration is over, or until it sees wrong data. It keeps the rows
// of the first cycle, and all rows with wrong data. For the other rows, it keeps only a summary of
// how their times changed.
func (s *sweeper) soak() {
	started := time.Now()
	log := soak.NewLog(s.plan.Duration)
	s.bench.FindsStalls = true
	for cycle := 0; ; cycle++ {
		s.cycle(cycle, func(rows []result.Row) {
			log.Add(rows)
			if cycle > 0 {
				rows = rowsWithWrongData(rows)
			}
			s.rank.Add(rows)
		})
		if s.rank.Team.Rank == 0 {
			log.AddStalls(s.stalls)
			s.stalls = nil
			interval := log.EndCycle(time.Since(started))
			if interval != nil {
				console.Progress("soak: %.0f s, cycle %d, time %+.1f%% against the first cycle",
					interval.EndSeconds, cycle+1, interval.ChangePercent)
			}
			s.rank.Record(func(run *result.Run) { run.Soak = log.Summary() })
		}

		done := time.Since(started) >= s.plan.Duration || s.gate.SawWrongData()
		done = job.Share(s.rank.Team, done) // rank 0 decides
		if done {
			return
		}
	}
}

func rowsWithWrongData(rows []result.Row) []result.Row {
	return slices.DeleteFunc(slices.Clone(rows), func(row result.Row) bool {
		return row.Check != result.Wrong
	})
}
