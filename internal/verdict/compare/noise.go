package compare

import (
	"math"
	"math/bits"

	"gonum.org/v1/gonum/stat"

	"ncclbench/internal/base/stats"
	"ncclbench/internal/base/units"
	"ncclbench/internal/result"
)

// Band is a range of sizes whose times have the same cause.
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

// cell is one case under one metric.
type cell struct {
	result.Case
	sample sample
	// medians are over each side's launches.
	medians [2]float64
}

func newCell(c result.Case, s sample) cell {
	return cell{c, s, [2]float64{stats.Median(valuesOf(s[baselineSide])), stats.Median(valuesOf(s[candidateSide]))}}
}

func (c *cell) change() float64 { return c.medians[candidateSide] - c.medians[baselineSide] }

// scatter is a sum of squared deviations with its degrees of freedom.
type scatter struct{ squares, freedom float64 }

func (s *scatter) add(values []float64) {
	if n := float64(len(values)); n > 1 {
		s.squares += stat.Variance(values, nil) * (n - 1)
		s.freedom += n - 1
	}
}

func (s scatter) variance() float64 { return s.squares / max(1, s.freedom) }

func mean(values []float64) float64 { return stat.Mean(values, nil) }

// noise is what all cases together say about single readings. A few launches
// of one case may agree by luck, and rarely hold one of the outliers that real
// machines produce; the cases around it do.
type noise struct {
	// octaves has the scatter between launches at each power of two of size, with a margin at both ends.
	octaves [66]scatter
	// hiccups has each band's worst baseline reading, against the median of its case.
	hiccups map[Band]float64
	// bands has the scatter of launches' scores, over all series and both placements.
	bands map[Band]*scatter
}

func octaveOf(bytes int64) int { return bits.Len64(uint64(bytes)) }

func measureNoise(cells []cell) *noise {
	n := &noise{hiccups: map[Band]float64{}}
	for _, c := range cells {
		for _, readings := range c.sample {
			n.octaves[octaveOf(c.Bytes)].add(valuesOf(readings))
		}
		worst := n.hiccups[bandOf(c.Bytes)]
		for _, r := range c.sample[baselineSide] {
			worst = max(worst, math.Abs(r.value-c.medians[baselineSide]))
		}
		n.hiccups[bandOf(c.Bytes)] = worst
	}
	return n
}

func (n *noise) poolBands(bands [][]cell) {
	n.bands = map[Band]*scatter{Latency: {}, Middle: {}, Bandwidth: {}}
	for _, cells := range bands {
		for side := range cells[0].sample {
			n.bands[bandOf(cells[0].Bytes)].add(launchScores(cells, side))
		}
	}
}

// floor returns the variance that the mean of the cells would have if they were
// as noisy as their neighbours in size, and independent.
func (n *noise) floor(cells []cell) float64 {
	total := 0.0
	for _, c := range cells {
		var near scatter
		for _, s := range n.octaves[octaveOf(c.Bytes)-1:][:3] {
			near.squares, near.freedom = near.squares+s.squares, near.freedom+s.freedom
		}
		total += near.variance()
	}
	return total / float64(len(cells)*len(cells))
}
