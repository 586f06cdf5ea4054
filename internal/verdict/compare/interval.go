package compare

import (
	"math"
	"slices"

	"ncclbench/internal/result"
)

// interval is an estimate with its confidence interval.
type interval struct {
	estimate
	// margin is how far the interval extends to each side of the estimate.
	margin float64
	// noiseKnown is false if there are too few baseline launches. The margin is then not set.
	noiseKnown bool
}

// intervalOf estimates the change in a set of cells.
func (t *tester) intervalOf(cells []cell) *interval {
	change := &interval{estimate: estimateChange(cells, t.noise)}
	change.noiseKnown = change.launches[baselineSide] >= enoughLaunches
	if change.noiseKnown {
		studentMargin := t.family.quantile(&change.estimate) * change.standardError
		change.margin = min(studentMargin, t.maxMargin(change, cells[0].Bytes))
	}
	return change
}

// maxMargin limits the margin of a band, so that three launches are not weaker evidence than two.
//
// With three launches, Student's t asks for dozens of standard errors. That is because, among many
// bands, the launches of some agree closely by luck. The noise pooled over all bands of the same
// sizes does not depend on that luck, so fewer standard errors are enough.
func (t *tester) maxMargin(change *interval, bytes int64) float64 {
	if t.singleSizes {
		return math.Inf(1)
	}
	pooledError := change.errorAt(t.noise.bands[bandOf(bytes)].variance())
	typicalError := max(change.standardError, pooledError)
	if change.isLarge() {
		return maxStandardErrorsIfLarge * typicalError
	}
	return maxStandardErrors * typicalError
}

// isLarge reports whether the slowdown is at least grossSlowdown.
func (i *interval) isLarge() bool {
	return i.lower() >= math.Log1p(grossSlowdown)-roundingTolerance
}

// isSignificant reports whether the slowdown is both over the threshold and beyond the noise.
func (t *tester) isSignificant(change *interval) bool {
	overThreshold := change.lower() > t.threshold
	if !change.noiseKnown {
		return overThreshold && change.isLarge()
	}
	return overThreshold && change.lower() > change.margin
}

// exceedsOutliers reports whether the slowdown is more than factor times the baseline's worst
// outlier in the same band.
func (t *tester) exceedsOutliers(change *interval, bytes int64, factor float64) bool {
	return change.lower() > factor*t.noise.worstOutliers[bandOf(bytes)]
}

// matters reports whether a rise in the cells is worth judging. A rise in time always is. A rise
// in the mean over the median is worth judging only if it is high enough to count as a stall.
func (t *tester) matters(cells []cell) bool {
	return t.metric == Time || slices.ContainsFunc(cells, func(c cell) bool {
		return c.medians[candidateSide] > math.Log(result.StallRatio)
	})
}
