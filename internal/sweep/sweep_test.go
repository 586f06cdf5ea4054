package sweep

import (
	"strings"
	"testing"
	"time"

	"ncclbench/internal/result"
)

func row(group int, bytes int64, micros, busBW float64) result.Row {
	return result.Row{
		Case: result.Case{Series: result.Series{Collective: "allreduce", Group: group}, Placement: result.OutOfPlace, Bytes: bytes},
		Time: micros, AlgBW: &busBW, BusBW: &busBW, Check: result.Correct,
	}
}

func TestTheFloorHoldsEachGroupsLargestSize(t *testing.T) {
	ranks := []result.Rank{{}, {}, {Group: 1}, {Group: 1}, {Group: 2}}
	for want, rows := range map[string][]result.Row{
		"":                      {row(0, 8, 1, 0.1), row(0, 64, 1, 10), row(1, 48, 1, 10)},
		"group 1, 48 B":         {row(0, 64, 1, 99), row(1, 8, 1, 99), row(1, 48, 1, 9.99)},
		"no link was exercised": {row(2, 64, 1, 99)},
		"nothing was measured":  {},
	} {
		gate := NewGate(&result.Run{Ranks: ranks, Method: result.Method{MinBusBW: 10, Checks: 1}})
		gate.Judge(rows)
		if err := gate.Verdict(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSoakFindsDriftAndTheWorstInterval(t *testing.T) {
	log := newSoakLog(1000 * time.Second)
	for cycle := range 1000 {
		small, large := 10.0, 100.0
		if cycle >= 500 {
			small, large = 11, 110
		}
		if cycle/50 == 4 {
			large *= 4
		}
		log.add([]result.Row{row(0, 8, small, 1), row(0, 64, large, 1)})
		log.endCycle(time.Duration(cycle+1) * time.Second)
	}
	s := log.summary()
	if worst := s.Intervals[s.Worst]; s.Cycles != 1000 || len(s.Intervals) != soakIntervals || s.DriftPercent != 10 ||
		worst.StartSeconds != 200 || worst.ChangePercent != 100 || worst.WorstChangePercent != 300 || !strings.Contains(worst.WorstCase, "64 B") {
		t.Errorf("drift %g in %d intervals; the worst is %+v", s.DriftPercent, len(s.Intervals), worst)
	}
}
