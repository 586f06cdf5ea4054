package compare

import (
	"math"
	"math/bits"

	"gonum.org/v1/gonum/stat"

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
}

func newCell(c result.Case, s sample) cell {
	return cell{
		Case:   c,
		sample: s,
		medians: [2]float64{
			baselineSide:  stats.Median(valuesOf(s[baselineSide])),
			candidateSide: stats.Median(valuesOf(s[candidateSide])),
		},
	}
}

func (c *cell) change() float64 { return c.medians[candidateSide] - c.medians[baselineSide] }

// scatter is a sum of squared deviations with its degrees of degreesOfFreedom.
type scatter struct{ squares, degreesOfFreedom float64 }

func (s *scatter) add(values []float64) {
	if n := float64(len(values)); n > 1 {
		s.squares += stat.Variance(values, nil) * (n - 1)
		s.degreesOfFreedom += n - 1
	}
}

func (s scatter) variance() float64 { return s.squares / max(1, s.degreesOfFreedom) }

func mean(values []float64) float64 { return stat.Mean(values, nil) }

// noise describes how much readings vary, estimated from all cases together. One case is not
// enough: its few launches may agree by luck, and they rarely include one of the outliers that
// real machines produce.
type noise struct {
	// octaves has the scatter between launches at each power of two of size. It has a spare entry
	// at each end, so that every octave has two neighbours.
	octaves [66]scatter
	// worstOutliers has for each band the largest distance of a baseline reading from the median
	// of its case.
	worstOutliers map[Band]float64
	// bands has the scatter of launches' scores, over all series and both placements.
	bands map[Band]*scatter
}

func octaveOf(bytes int64) int { return bits.Len64(uint64(bytes)) }

func measureNoise(cells []cell) *noise {
	n := &noise{worstOutliers: map[Band]float64{}}
	for _, c := range cells {
		for _, readings := range c.sample {
			n.octaves[octaveOf(c.Bytes)].add(valuesOf(readings))
		}
		worst := n.worstOutliers[bandOf(c.Bytes)]
		for _, r := range c.sample[baselineSide] {
			worst = max(worst, math.Abs(r.value-c.medians[baselineSide]))
		}
		n.worstOutliers[bandOf(c.Bytes)] = worst
	}
	return n
}

// poolBands fills in n.bands.
func (n *noise) poolBands(bands [][]cell) {
	n.bands = map[Band]*scatter{Latency: {}, Middle: {}, Bandwidth: {}}
	for _, cells := range bands {
		for side := range cells[0].sample {
			n.bands[bandOf(cells[0].Bytes)].add(launchScores(cells, side))
		}
	}
}

// minVariance returns a lower limit for the variance of the mean of the cells. It assumes that
// they are independent, and as noisy as their neighbours in size.
func (n *noise) minVariance(cells []cell) float64 {
	total := 0.0
	for _, c := range cells {
		var near scatter
		octave := octaveOf(c.Bytes)
		for _, s := range n.octaves[octave-1 : octave+2] {
			near.squares += s.squares
			near.degreesOfFreedom += s.degreesOfFreedom
		}
		total += near.variance()
	}
	return total / float64(len(cells)*len(cells))
}
