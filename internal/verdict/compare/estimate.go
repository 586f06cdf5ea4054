package compare

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// estimate is the change in a set of cells, as logarithms of candidate over baseline.
type estimate struct {
	// launches is the number of launches on each side.
	launches [2]int
	// levels are the means of the cells' medians on each side.
	levels [2]float64
	// The change is estimated in two ways. byMedians ignores one unusual launch, and byMeans does
	// not. A regression must show in both. A pass needs both to be under the threshold.
	byMedians, byMeans float64
	standardError      float64
}

// lower returns the smaller of the two estimates.
func (e *estimate) lower() float64 { return min(e.byMedians, e.byMeans) }

// higher returns the larger of the two estimates.
func (e *estimate) higher() float64 { return max(e.byMedians, e.byMeans) }

// estimateChange gives each launch one score, so that a shift of a whole launch
// counts as one observation however many cells it moves.
func estimateChange(cells []cell, n *noise) estimate {
	var e estimate
	var betweenLaunches scatter
	var means [2]float64
	for side := range means {
		scores := launchScores(cells, side)
		betweenLaunches.add(scores)
		e.launches[side] = medianLaunchCount(cells, side)
		means[side] = mean(scores)
		for _, c := range cells {
			e.levels[side] += c.medians[side] / float64(len(cells))
		}
	}
	e.byMedians = e.levels[candidateSide] - e.levels[baselineSide]
	e.byMeans = e.byMedians + means[candidateSide] - means[baselineSide]
	e.standardError = e.errorAt(max(betweenLaunches.variance(), n.minVariance(cells)))
	return e
}

// errorAt returns the standard error of the change if one launch's score has the given
// variance.
func (e *estimate) errorAt(variance float64) float64 {
	baselineCount := float64(e.launches[baselineSide])
	candidateCount := float64(e.launches[candidateSide])
	return math.Sqrt(variance * (1/baselineCount + 1/candidateCount))
}

// medianLaunchCount returns the median number of launches that measured a cell. Launches that
// measured different sizes do not repeat each other, so they do not show the noise.
func medianLaunchCount(cells []cell, side int) int {
	counts := make([]int, len(cells))
	for i, c := range cells {
		counts[i] = len(c.sample[side])
	}
	slices.Sort(counts)
	return counts[(len(counts)-1)/2]
}

// launchScores returns how far each launch of a side lies from that side's
// medians, on average over the cells that it measured.
func launchScores(cells []cell, side int) []float64 {
	type total struct{ sum, count float64 }
	totals := map[int]total{}
	for _, c := range cells {
		for _, r := range c.sample[side] {
			t := totals[r.launch]
			totals[r.launch] = total{sum: t.sum + r.value - c.medians[side], count: t.count + 1}
		}
	}
	scores := make([]float64, 0, len(totals))
	// A fixed order gives the same rounding every time.
	for _, launch := range slices.Sorted(maps.Keys(totals)) {
		scores = append(scores, totals[launch].sum/totals[launch].count)
	}
	return scores
}

// family is a set of comparisons that share the chance of a false alarm equally. This is the
// Bonferroni correction.
type family struct {
	// alpha is the chance of a false alarm for each comparison.
	alpha float64
	// quantiles caches the results of quantile, by degrees of freedom.
	quantiles map[int]float64
}

func newFamily(alpha float64, comparisons int) *family {
	return &family{alpha: alpha / float64(comparisons), quantiles: map[int]float64{}}
}

// quantile returns how many standard errors an interval reaches to each side, by Student's t.
func (f *family) quantile(e *estimate) float64 {
	degreesOfFreedom := e.launches[baselineSide] + e.launches[candidateSide] - 2
	if f.quantiles[degreesOfFreedom] == 0 {
		distribution := distuv.StudentsT{Sigma: 1, Nu: float64(degreesOfFreedom)}
		f.quantiles[degreesOfFreedom] = -distribution.Quantile(f.alpha)
	}
	return f.quantiles[degreesOfFreedom]
}
