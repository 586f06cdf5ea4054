package compare

import (
	"cmp"
	"math"
	"slices"

	"ncclbench/internal/base/stats"
	"ncclbench/internal/result"
)

const (
	baselineSide = iota
	candidateSide
)

// reading is one launch's value for a case. It is a logarithm, so that a
// difference is a ratio and a mean is geometric.
type reading struct {
	launch int
	value  float64
}

// sample has a case's readings on each side, in order of launch. A launch has at most one.
type sample [2][]reading

// caseReadings is a case with its readings.
type caseReadings struct {
	result.Case
	times sample
	// stalls has the mean over the median, from launches that record both.
	stalls sample
}

// gather returns the cases that moved data. The series are in the order in which they first
// appear. Within a series, out-of-place comes first, and the sizes ascend.
func gather(baseline, candidate []result.Launch) []*caseReadings {
	var cases []*caseReadings
	byCase := map[result.Case]*caseReadings{}
	seriesOrder := map[result.Series]int{}
	for side, launches := range [][]result.Launch{baseline, candidate} {
		for launch := range launches {
			rows := launches[launch].Results
			for i := range rows {
				row := &rows[i]
				if !row.Moved() {
					continue
				}
				m := byCase[row.Case]
				if m == nil {
					m = &caseReadings{Case: row.Case}
					byCase[row.Case] = m
					cases = append(cases, m)
					if _, ok := seriesOrder[row.Series]; !ok {
						seriesOrder[row.Series] = len(seriesOrder)
					}
				}
				m.add(side, launch, row)
			}
		}
	}
	for _, m := range cases {
		for side := range m.times {
			m.times[side] = mergeCycles(m.times[side], stats.Median)
			// Stalls are rare, so a median over the cycles would hide them.
			m.stalls[side] = mergeCycles(m.stalls[side], mean)
		}
	}
	slices.SortFunc(cases, func(a, b *caseReadings) int {
		return cmp.Or(
			cmp.Compare(seriesOrder[a.Series], seriesOrder[b.Series]),
			cmp.Compare(b.Placement, a.Placement),
			cmp.Compare(a.Bytes, b.Bytes),
		)
	})
	return cases
}

func (m *caseReadings) add(side, launch int, row *result.Row) {
	m.times[side] = append(m.times[side], reading{launch: launch, value: math.Log(row.Time)})
	if row.Mean > 0 {
		logRatio := math.Log(max(1, row.Mean/row.Time))
		m.stalls[side] = append(m.stalls[side], reading{launch: launch, value: logRatio})
	}
}

// mergeCycles merges each launch's readings into one. The cycles of one launch say nothing about
// the noise between launches.
func mergeCycles(readings []reading, merge func([]float64) float64) []reading {
	merged := readings[:0]
	for start := 0; start < len(readings); {
		next := readings[start]
		end := start + 1
		for end < len(readings) && readings[end].launch == next.launch {
			end++
		}
		if end > start+1 {
			next.value = merge(valuesOf(readings[start:end]))
		}
		merged = append(merged, next)
		start = end
	}
	return merged
}

func valuesOf(readings []reading) []float64 {
	values := make([]float64, len(readings))
	for i, r := range readings {
		values[i] = r.value
	}
	return values
}
