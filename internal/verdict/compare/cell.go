package compare

import (
	"math"
	"slices"

	"ncclbench/internal/base/stats"
	"ncclbench/internal/base/units"
	"ncclbench/internal/result"
)

// Band is a range of sizes whose times are limited by the same thing, such as latency.
type Band string

// The bands.
const (
	Latency   Band = "latency"
	Middle    Band = "middle"
	Bandwidth Band = "bandwidth"
)

func bandOf(bytes int64) Band {
	switch {
	case bytes <= 64*units.KiB:
		return Latency
	case bytes < 16*units.MiB:
		return Middle
	}
	return Bandwidth
}

// cell has the readings of one case for one metric.
type cell struct {
	result.Case
	sample sample
	// medians has the median reading of each side.
	medians [2]float64
	// noiseKnown is set if enough baseline launches measured the case. It stays set if one of them
	// is set aside as disturbed.
	noiseKnown bool
}

func newCell(c result.Case, s sample) cell {
	return cell{
		Case:   c,
		sample: s,
		medians: [2]float64{
			baselineSide:  stats.Median(valuesOf(s[baselineSide])),
			candidateSide: stats.Median(valuesOf(s[candidateSide])),
		},
		noiseKnown: len(s[baselineSide]) >= enoughLaunches,
	}
}

func (c *cell) change() float64 { return c.medians[candidateSide] - c.medians[baselineSide] }

// cellsOf returns the cells of a metric, for the cases that have it on both sides.
func cellsOf(cases []*caseReadings, metric Metric) (cells []cell) {
	for _, m := range cases {
		s := m.times
		if metric == Stalls {
			s = m.stalls
		}
		if len(s[baselineSide]) > 0 && len(s[candidateSide]) > 0 {
			cells = append(cells, newCell(m.Case, s))
		}
	}
	return cells
}

// splitBands cuts sorted cells wherever the series, the placement or the band changes.
func splitBands(cells []cell) (bands [][]cell) {
	start := 0
	for end := 1; end <= len(cells); end++ {
		if end == len(cells) || !sameBand(cells[end-1].Case, cells[end].Case) {
			bands = append(bands, cells[start:end])
			start = end
		}
	}
	return bands
}

func sameCurve(a, b result.Case) bool { return a.Series == b.Series && a.Placement == b.Placement }

func sameBand(a, b result.Case) bool {
	return sameCurve(a, b) && bandOf(a.Bytes) == bandOf(b.Bytes)
}

func inOtherPlacement(c result.Case) result.Case {
	if c.Placement == result.InPlace {
		c.Placement = result.OutOfPlace
	} else {
		c.Placement = result.InPlace
	}
	return c
}

// isGross reports whether a change, as a logarithm, is a slowdown of at least grossSlowdown.
func isGross(change float64) bool { return change >= math.Log1p(grossSlowdown)-roundingTolerance }

// without returns the readings of all launches but one.
func without(readings []reading, launch int) []reading {
	return slices.DeleteFunc(slices.Clone(readings), func(r reading) bool {
		return r.launch == launch
	})
}
