package diagnosis

import (
	"slices"

	"ncclbench/internal/base/stats"
)

// healthyLevel returns the median of the fastest group of similar speeds, or 0 if speeds is empty.
// The median of all speeds would be too low: if a third of the nodes are bad, most pairs are slow.
func healthyLevel(speeds []float64, threshold float64) float64 {
	if len(speeds) == 0 {
		return 0
	}
	slices.Sort(speeds)
	// Start at the top, and move to the median of the speeds nearby until that settles.
	// "Nearby" is less than the threshold, so that the level cannot slide down into many slow pairs.
	const moves = 6
	nearby := 0.65 * threshold
	level := speeds[len(speeds)-1]
	for range moves {
		from, _ := slices.BinarySearch(speeds, level*(1-nearby))
		to, _ := slices.BinarySearch(speeds, level*(1+nearby))
		level = stats.Median(speeds[from:max(to, from+1)])
	}
	return level
}

// levelReadings returns the results of a link that count towards the healthy level.
// Lone results replace the others. So a fast result that does not repeat when retested is dropped.
func (l *link) levelReadings() []Observation {
	succeeded := filter(l.tries, Observation.succeeded)
	if lone := filter(succeeded, Observation.lone); len(lone) > 0 {
		return lone
	}
	return succeeded
}

// setLevel finds the lane's healthy level, and counts the results that support it.
func (l *laneEvidence) setLevel() {
	var speeds []float64
	for _, link := range l.links {
		for _, o := range link.levelReadings() {
			speeds = append(speeds, o.BusBW)
			if l.fastestLink == nil || o.BusBW > l.fastestSpeed {
				l.fastestLink, l.fastestSpeed = link, o.BusBW
			}
		}
	}
	l.level = healthyLevel(speeds, l.Threshold)
	for _, speed := range speeds {
		if speed >= (1-l.Threshold)*l.level {
			l.resultsAtLevel++
		} else {
			l.resultsBelowLevel++
		}
	}
}

// levelIsConfirmed is false if the level rests on one result that is faster than all the others.
// Among three saved hosts with one bad host, there is no second pair that could confirm it.
func (l *laneEvidence) levelIsConfirmed() bool {
	onlyOneGoodPair := l.Recorded && len(l.Lane.Ends) <= minToCompare
	return l.resultsAtLevel > 1 || l.resultsBelowLevel == 0 || onlyOneGoodPair
}

// medianSpeed returns the median speed of the observations that succeeded, or 0 if none did.
func medianSpeed(observations []Observation) float64 {
	var speeds []float64
	for _, o := range observations {
		if o.succeeded() {
			speeds = append(speeds, o.BusBW)
		}
	}
	if speeds == nil {
		return 0
	}
	return stats.Median(speeds)
}

// fastest returns the highest bus bandwidth among the observations that succeeded, or 0.
func fastest(observations []Observation) (best float64) {
	for _, o := range observations {
		if o.succeeded() {
			best = max(best, o.BusBW)
		}
	}
	return best
}
