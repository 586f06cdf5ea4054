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

// sample holds a case's readings on each side, at most one a launch.
type sample [2][]reading

// measured is a case with its readings.
type measured struct {
	result.Case
	sides sample
	// stalls has the mean over the median, from launches that record both.
	stalls sample
}

// gather returns the cases that moved data, series by series in the order met, sizes ascending.
func gather(baseline, candidate []result.Launch) []*measured {
	var cases []*measured
	byCase, order := map[result.Case]*measured{}, map[result.Series]int{}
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
					m = &measured{Case: row.Case}
					byCase[row.Case], cases = m, append(cases, m)
					order[row.Series] = cmp.Or(order[row.Series], len(order)+1)
				}
				m.add(side, launch, row)
			}
		}
	}
	for _, m := range cases {
		for side := range m.sides {
			m.sides[side] = mergeCycles(m.sides[side], stats.Median)
			// A stall is rare by nature, so a median over cycles would hide it.
			m.stalls[side] = mergeCycles(m.stalls[side], mean)
		}
	}
	slices.SortFunc(cases, func(a, b *measured) int {
		return cmp.Or(order[a.Series]-order[b.Series], -cmp.Compare(a.Placement, b.Placement), cmp.Compare(a.Bytes, b.Bytes))
	})
	return cases
}

func (m *measured) add(side, launch int, row *result.Row) {
	m.sides[side] = append(m.sides[side], reading{launch, math.Log(row.Time)})
	if row.Mean > 0 {
		m.stalls[side] = append(m.stalls[side], reading{launch, math.Log(max(1, row.Mean/row.Time))})
	}
}

// mergeCycles makes one reading of a launch's repeats, which are no evidence about other launches.
func mergeCycles(readings []reading, merge func([]float64) float64) []reading {
	merged := readings[:0]
	for start := 0; start < len(readings); {
		end, next := start+1, readings[start]
		for end < len(readings) && readings[end].launch == next.launch {
			end++
		}
		if end > start+1 {
			next.value = merge(valuesOf(readings[start:end]))
		}
		merged, start = append(merged, next), end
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
