package sweep

import (
	"slices"
	"time"

	"ncclbench/internal/base/console"
	"ncclbench/internal/job"
	"ncclbench/internal/result"
	"ncclbench/internal/verdict/soak"
)

// soak repeats the sweep until the duration is over. It keeps the rows of the
// first cycle, and any that are wrong; of the rest, only how their times moved.
func (s *sweeper) soak() {
	started := time.Now()
	log := soak.NewLog(s.plan.Duration)
	s.bench.FindsStalls = true
	for cycle, over := 0, false; !over; cycle++ {
		s.cycle(cycle, func(rows []result.Row) {
			log.Add(rows)
			if cycle > 0 {
				rows = slices.DeleteFunc(slices.Clone(rows), func(row result.Row) bool { return row.Check != result.Wrong })
			}
			s.rank.Add(rows)
		})
		if s.rank.Team.Rank == 0 {
			log.AddStalls(s.stalls)
			s.stalls = nil
			if closed := log.EndCycle(time.Since(started)); closed != nil {
				console.Progress("soak: %.0f s, cycle %d, time %+.1f%% against the first cycle", closed.EndSeconds, cycle+1, closed.ChangePercent)
			}
			s.rank.Record(func(run *result.Run) { run.Soak = log.Summary() })
		}
		over = job.Share(s.rank.Team, time.Since(started) >= s.plan.Duration || s.gate.SawWrongData())
	}
}
