package soak

import (
	"strings"
	"testing"
	"time"

	"ncclbench/internal/result"
)

func row(bytes int64, micros float64) result.Row {
	return result.Row{Case: result.Case{Bytes: bytes}, Time: micros, AlgBW: new(1.0), BusBW: new(1.0)}
}

func TestSoakFindsDriftAndTheWorstInterval(t *testing.T) {
	log := NewLog(1000 * time.Second)
	for cycle := range 1000 {
		small, large := 10.0, 100.0
		if cycle >= 500 {
			small, large = 11, 110
		}
		if cycle/50 == 4 {
			large *= 4
		}
		log.Add([]result.Row{row(8, small), row(64, large)})
		log.EndCycle(time.Duration(cycle+1) * time.Second)
	}
	s := log.Summary()
	if worst := s.Intervals[s.Worst]; s.Cycles != 1000 || len(s.Intervals) != soakIntervals || s.DriftPercent != 10 ||
		worst.StartSeconds != 200 || worst.ChangePercent != 100 || worst.WorstChangePercent != 300 || !strings.Contains(worst.WorstCase, "64 B") {
		t.Errorf("drift %g in %d intervals; the worst is %+v", s.DriftPercent, len(s.Intervals), worst)
	}
}
