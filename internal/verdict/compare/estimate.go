package compare

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// estimate is the change in a set of cells, as logarithms of candidate over baseline.
type estimate struct {
	launches [2]int
	// levels are the means of the cells' medians on each side.
	levels [2]float64
	// byMedians ignores an odd launch and byMeans does not. A regression must
	// show in both, and a pass needs both to be under the threshold.
	byMedians, byMeans float64
	standardError      float64
}

func (e *estimate) least() float64 { return min(e.byMedians, e.byMeans) }
func (e *estimate) most() float64  { return max(e.byMedians, e.byMeans) }

// estimateChange gives each launch one score, so that a shift of a whole launch
// counts as one observation however many cells it moves.
func estimateChange(cells []cell, n *noise) estimate {
	var e estimate
	var between scatter
	var means [2]float64
	for side := range means {
		scores := launchScores(cells, side)
		between.add(scores)
		e.launches[side], means[side] = usualCount(cells, side), mean(scores)
		for _, c := range cells {
			e.levels[side] += c.medians[side] / float64(len(cells))
		}
	}
	e.byMedians = e.levels[candidateSide] - e.levels[baselineSide]
	e.byMeans = e.byMedians + means[candidateSide] - means[baselineSide]
	e.standardError = e.errorAt(max(between.variance(), n.floor(cells)))
	return e
}

// errorAt returns the standard error of the change if one launch's score has the given variance.
func (e *estimate) errorAt(variance float64) float64 {
	return math.Sqrt(variance * (1/float64(e.launches[baselineSide]) + 1/float64(e.launches[candidateSide])))
}

// usualCount returns how many launches measured the median cell. Launches of
// different sizes are no repeats of each other, and show no noise.
func usualCount(cells []cell, side int) int {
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
			totals[r.launch] = total{t.sum + r.value - c.medians[side], t.count + 1}
		}
	}
	scores := make([]float64, 0, len(totals))
	for _, launch := range slices.Sorted(maps.Keys(totals)) { // a fixed order gives the same last digit every time
		scores = append(scores, totals[launch].sum/totals[launch].count)
	}
	return scores
}

// family is a set of comparisons that share a chance of a false alarm equally.
type family struct {
	alpha     float64
	quantiles map[int]float64
}

func newFamily(alpha float64, comparisons int) *family {
	return &family{alpha / float64(comparisons), map[int]float64{}}
}

// quantile returns how many standard errors an interval reaches to each side, by Student's t.
func (f *family) quantile(e *estimate) float64 {
	freedom := e.launches[baselineSide] + e.launches[candidateSide] - 2
	if f.quantiles[freedom] == 0 {
		f.quantiles[freedom] = -distuv.StudentsT{Sigma: 1, Nu: float64(freedom)}.Quantile(f.alpha)
	}
	return f.quantiles[freedom]
}
