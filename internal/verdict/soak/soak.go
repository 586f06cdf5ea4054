// Package soak sums up the cycles of a --duration run: how the times moved, and the stalls.
package soak

import (
	"cmp"
	"math"
	"slices"
	"time"

	"ncclbench/internal/result"
)

// soakIntervals is how many parts a soak is divided into, however long it is.
const soakIntervals = 20

// keptStalls is how many of a soak's stalls are listed. All are counted.
const keptStalls = 1000

// Log folds cycles into intervals. Its size depends on the rows of one cycle alone.
type Log struct {
	duration time.Duration
	cases    map[result.Case]*soaked
	// The last interval is the one being filled.
	intervals []result.Interval
	cycles    int
	// longestStalls are in descending order of length. The two totals cover all stalls.
	longestStalls []result.Stall
	stallCount    int
	stallSeconds  float64
}

type soaked struct {
	first float64
	// logRatios sums, over the interval's cycles, the logarithm of the time over first.
	logRatios float64
}

// NewLog returns the log of a soak that is to last so long.
func NewLog(duration time.Duration) *Log {
	return &Log{duration: duration, cases: map[result.Case]*soaked{}, intervals: []result.Interval{{}}}
}

// Add takes rows of the current cycle.
func (l *Log) Add(rows []result.Row) {
	for _, row := range rows {
		switch known := l.cases[row.Case]; {
		case !row.Moved():
		case known == nil:
			l.cases[row.Case] = &soaked{first: row.Time}
		default:
			known.logRatios += math.Log(row.Time / known.first)
		}
	}
}

// AddStalls takes the stalls of the current cycle.
func (l *Log) AddStalls(stalls []result.Stall) {
	for _, stall := range stalls {
		l.stallCount++
		l.stallSeconds += stall.Seconds
	}
	all := slices.Concat(l.longestStalls, stalls)
	slices.SortStableFunc(all, func(a, b result.Stall) int { return cmp.Compare(b.Seconds, a.Seconds) })
	l.longestStalls = all[:min(len(all), keptStalls)]
}

// EndCycle brings the current interval up to date, and returns it if that was its last cycle.
func (l *Log) EndCycle(elapsed time.Duration) *result.Interval {
	percent := func(logRatio float64) float64 { return math.Round(1e4*math.Expm1(logRatio)) / 100 }
	current := &l.intervals[len(l.intervals)-1]
	l.cycles++
	current.Cycles++
	current.EndSeconds = elapsed.Round(time.Millisecond).Seconds()
	sum, worst := 0.0, math.Inf(-1)
	for name, c := range l.cases {
		mean := c.logRatios / float64(current.Cycles)
		if sum += mean; mean > worst {
			worst, current.WorstCase, current.WorstChangePercent = mean, name.String(), percent(mean)
		}
	}
	current.ChangePercent = percent(sum / float64(max(1, len(l.cases))))
	if elapsed < l.duration/soakIntervals*time.Duration(len(l.intervals)) {
		return nil
	}
	for _, c := range l.cases {
		c.logRatios = 0
	}
	closed := *current
	l.intervals = append(l.intervals, result.Interval{StartSeconds: closed.EndSeconds})
	return &closed
}

// Summary describes the cycles that have ended.
func (l *Log) Summary() *result.Soak {
	s := &result.Soak{Cycles: l.cycles, StallCount: l.stallCount, StallSeconds: math.Round(1e3*l.stallSeconds) / 1e3}
	s.Stalls = slices.SortedStableFunc(slices.Values(l.longestStalls), func(a, b result.Stall) int {
		return a.At.Compare(b.At)
	})
	s.Intervals = slices.DeleteFunc(slices.Clone(l.intervals), func(i result.Interval) bool { return i.Cycles == 0 })
	for index, interval := range s.Intervals {
		if interval.ChangePercent > s.Intervals[s.Worst].ChangePercent {
			s.Worst = index
		}
	}
	first, last := s.Intervals[0].ChangePercent, s.Intervals[len(s.Intervals)-1].ChangePercent
	s.DriftPercent = math.Round(1e4*((100+last)/(100+first)-1)) / 100
	return s
}
