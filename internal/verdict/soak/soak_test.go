package soak

import (
	"strings"
	"testing"
	"time"

	"ncclbench/internal/result"
)

func row(bytes int64, micros float64) result.Row {
	return result.Row{
		Bytes: bytes,
		Time:  micros,
		AlgBW: new(1.0),
		BusBW: new(1.0),
	}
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
	if s.Cycles != 1000 || len(s.Intervals) != intervalCount || s.DriftPercent != 10 {
		t.Errorf("got %d cycles in %d intervals, and a drift of %g%%",
			s.Cycles, len(s.Intervals), s.DriftPercent)
	}
	worst := s.Intervals[s.Worst]
	if worst.StartSeconds != 200 || worst.ChangePercent != 100 {
		t.Errorf("the worst interval is %+v, want +100%% from 200 s", worst)
	}
	if worst.WorstChangePercent != 300 || !strings.Contains(worst.WorstCase, "64 B") {
		t.Errorf("the worst interval is %+v, want +300%% at 64 B", worst)
	}
}
