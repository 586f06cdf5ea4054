package compare

import (
	"math"
	"slices"

	"ncclbench/internal/result"
)

// trial is an estimate with the reach of its interval.
type trial struct {
	estimate
	margin float64
	// noiseKnown is false with too few baseline launches, and the margin then means nothing.
	noiseKnown bool
}

func (c *court) try(cells []cell) trial {
	t := trial{estimate: estimateChange(cells, c.noise)}
	if t.noiseKnown = t.launches[baselineSide] >= enoughLaunches; t.noiseKnown {
		t.margin = min(c.family.quantile(&t.estimate)*t.standardError, c.widestMargin(&t, cells[0].Bytes))
	}
	return t
}

// widestMargin keeps three launches from being weaker evidence than two. Student's t
// asks dozens of standard errors of them, since among many bands some agree by luck.
// The noise of like bands taken together is free of that luck.
func (c *court) widestMargin(t *trial, bytes int64) float64 {
	if c.single {
		return math.Inf(1)
	}
	typical := max(t.standardError, t.errorAt(c.noise.bands[bandOf(bytes)].variance()))
	if t.gross() {
		return mostErrorsIfGross * typical
	}
	return mostErrors * typical
}

func (t *trial) gross() bool { return t.least() >= math.Log1p(grossSlowdown)-rounding }

// proves reports whether the slowdown is both large enough and beyond the noise.
func (c *court) proves(t *trial) bool {
	return t.least() > c.threshold && (t.noiseKnown && t.least() > t.margin || !t.noiseKnown && t.gross())
}

func (c *court) beyondHiccups(t *trial, bytes int64, margin float64) bool {
	return t.least() > margin*c.noise.hiccups[bandOf(bytes)]
}

// matters leaves out a rise of mean over median that ends short of a stall.
func (c *court) matters(cells []cell) bool {
	return c.metric == Time || slices.ContainsFunc(cells, func(one cell) bool {
		return one.medians[candidateSide] > math.Log(result.StallRatio)
	})
}
