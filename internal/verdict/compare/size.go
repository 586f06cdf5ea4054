package compare

import (
	"math"
	"slices"

	"ncclbench/internal/result"
)

// judgeSizes returns the single sizes that do not pass.
func (t *tester) judgeSizes(cells []cell) map[result.Case]Finding {
	flagged := map[result.Case]Finding{}
	// clearlySlow marks the sizes that are slower than any outlier of the baseline can explain.
	clearlySlow := map[result.Case]bool{}
	disturbance := worstDisturbance(cells)
	for i, c := range cells {
		single := cells[i : i+1]
		if c.change() <= t.threshold || !t.matters(single) {
			continue
		}
		change := t.intervalOf(single)
		verdict := t.sizeVerdict(change, c.Bytes)
		if verdict == Pass {
			continue
		}
		flagged[c.Case] = t.finding(verdict, single, change)
		significant := change.noiseKnown && t.isSignificant(change)
		aboveOutliers := t.exceedsOutliers(change, c.Bytes, regressionOutlierFactor)
		aboveDisturbances := change.lower() > regressionOutlierFactor*disturbance
		clearlySlow[c.Case] = significant && aboveOutliers && aboveDisturbances
	}
	// With one candidate launch, a size is a regression only if a second reading agrees. That
	// reading is from the other placement or from an adjacent size.
	isClearlySlow := func(c result.Case) bool { return clearlySlow[c] }
	for i, c := range cells {
		if clearlySlow[c.Case] && slices.ContainsFunc(neighbours(cells, i), isClearlySlow) {
			finding := flagged[c.Case]
			finding.Verdict = Regression
			flagged[c.Case] = finding
		}
	}
	return flagged
}

// sizeVerdict judges one size without looking at its neighbours.
func (t *tester) sizeVerdict(change *interval, bytes int64) Verdict {
	launches := change.launches[candidateSide]
	significant := change.noiseKnown && t.isSignificant(change)
	suspicious := significant || change.noiseKnown && change.isLarge()
	switch {
	case significant && launches >= enoughLaunches:
		return Regression
	case significant && launches > 1 && t.exceedsOutliers(change, bytes, regressionOutlierFactor):
		return Regression
	case change.lower() >= math.Log1p(neverPassSlowdown):
		return Inconclusive
	case suspicious && t.exceedsOutliers(change, bytes, inconclusiveOutlierFactor):
		return Inconclusive
	}
	return Pass
}

// neighbours returns the cases next to cells[i]: the same size in the other placement, and the
// sizes before and after it.
func neighbours(cells []cell, i int) []result.Case {
	otherPlacement := cells[i].Case
	otherPlacement.Placement = result.InPlace
	if cells[i].Placement == result.InPlace {
		otherPlacement.Placement = result.OutOfPlace
	}
	near := []result.Case{otherPlacement}
	for _, j := range []int{i - 1, i + 1} {
		if j >= 0 && j < len(cells) && sameCurve(cells[i].Case, cells[j].Case) {
			near = append(near, cells[j].Case)
		}
	}
	return near
}
