// Package soak summarizes a soak, which is a sweep that repeats for the time given by --duration.
//
// One pass over all cases is a cycle. The cycles are grouped into 20 intervals of about equal
// length. Each interval records how much the times have changed since the first cycle. The drift
// is the change from the first interval to the last.
//
// A soak can run for days, so the log keeps only running sums and the longest stalls.
package soak

import (
	"cmp"
	"math"
	"slices"
	"time"

	"ncclbench/internal/result"
)

// intervalCount is how many parts a soak is divided into, however long it is.
const intervalCount = 20

// maxListedStalls is how many of a soak's stalls are listed. All are counted.
const maxListedStalls = 1000

// Log groups cycles into intervals. Its size does not grow with the number of cycles.
type Log struct {
	duration time.Duration
	cases    map[result.Case]*caseTimes
	// The last interval is the one being filled.
	intervals []result.Interval
	cycles    int
	// longestStalls is sorted with the longest stall first.
	longestStalls []result.Stall
	// stallCount and stallSeconds cover all stalls, including those that are not listed.
	stallCount   int
	stallSeconds float64
}

// caseTimes tracks how the time of one case changes.
type caseTimes struct {
	firstTime float64
	// logRatioSum is the sum of log(time / firstTime) over the cycles of the current interval.
	logRatioSum float64
}

// NewLog returns an empty log for a soak of the given duration.
func NewLog(duration time.Duration) *Log {
	return &Log{
		duration:  duration,
		cases:     map[result.Case]*caseTimes{},
		intervals: []result.Interval{{}},
	}
}

// Add records rows of the current cycle.
func (l *Log) Add(rows []result.Row) {
	for _, row := range rows {
		if !row.Moved() {
			continue
		}
		if times, ok := l.cases[row.Case]; ok {
			times.logRatioSum += math.Log(row.Time / times.firstTime)
		} else {
			l.cases[row.Case] = &caseTimes{firstTime: row.Time}
		}
	}
}

// AddStalls records the stalls of the current cycle.
func (l *Log) AddStalls(stalls []result.Stall) {
	for _, stall := range stalls {
		l.stallCount++
		l.stallSeconds += stall.Seconds
	}
	all := slices.Concat(l.longestStalls, stalls)
	slices.SortStableFunc(all, func(a, b result.Stall) int {
		return cmp.Compare(b.Seconds, a.Seconds)
	})
	l.longestStalls = all[:min(len(all), maxListedStalls)]
}

// EndCycle updates the current interval. It returns the interval if this cycle completed it,
// and nil otherwise.
func (l *Log) EndCycle(elapsed time.Duration) *result.Interval {
	current := &l.intervals[len(l.intervals)-1]
	l.cycles++
	current.Cycles++
	current.EndSeconds = elapsed.Round(time.Millisecond).Seconds()
	l.updateChanges(current)

	intervalEnd := l.duration / intervalCount * time.Duration(len(l.intervals))
	if elapsed < intervalEnd {
		return nil
	}
	for _, times := range l.cases {
		times.logRatioSum = 0
	}
	completed := *current
	l.intervals = append(l.intervals, result.Interval{StartSeconds: completed.EndSeconds})
	return &completed
}

// updateChanges sets the current interval's mean change in time, and its worst case.
func (l *Log) updateChanges(current *result.Interval) {
	sum := 0.0
	worst := math.Inf(-1)
	for name, times := range l.cases {
		mean := times.logRatioSum / float64(current.Cycles)
		sum += mean
		if mean > worst {
			worst = mean
			current.WorstCase = name.String()
			current.WorstChangePercent = percent(mean)
		}
	}
	current.ChangePercent = percent(sum / float64(max(1, len(l.cases))))
}

// percent converts the logarithm of a ratio to a change in percent, with two decimals.
func percent(logRatio float64) float64 {
	return math.Round(1e4*math.Expm1(logRatio)) / 100
}

// Summary describes the cycles that have ended.
func (l *Log) Summary() *result.Soak {
	byStart := func(a, b result.Stall) int { return a.At.Compare(b.At) }
	isEmpty := func(interval result.Interval) bool { return interval.Cycles == 0 }
	s := &result.Soak{
		Cycles:       l.cycles,
		StallCount:   l.stallCount,
		StallSeconds: math.Round(1e3*l.stallSeconds) / 1e3,
		Stalls:       slices.SortedStableFunc(slices.Values(l.longestStalls), byStart),
		Intervals:    slices.DeleteFunc(slices.Clone(l.intervals), isEmpty),
	}
	for index, interval := range s.Intervals {
		if interval.ChangePercent > s.Intervals[s.Worst].ChangePercent {
			s.Worst = index
		}
	}
	first := s.Intervals[0].ChangePercent
	last := s.Intervals[len(s.Intervals)-1].ChangePercent
	s.DriftPercent = math.Round(1e4*((100+last)/(100+first)-1)) / 100
	return s
}
