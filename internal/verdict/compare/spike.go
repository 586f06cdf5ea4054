package compare

import (
	"math"
	"slices"

	"ncclbench/internal/result"
)

// spikeHeight is how far above every reading around it a reading must stand to be a spike.
const spikeHeight = 0.15

// removeSpikes returns the cells with each spike lowered to the level around it. It also returns
// the number of spikes in the candidate.
//
// Otherwise one spike would decide a whole band. In the candidate it would look like a slowdown.
// In the baseline it would look like noise, and hide a real slowdown. Single sizes are still
// judged on the original readings.
func removeSpikes(cells []cell) (smoothed []cell, candidateSpikes int) {
	byCase := make(map[result.Case]*cell, len(cells))
	for i := range cells {
		byCase[cells[i].Case] = &cells[i]
	}
	smoothed = slices.Clone(cells)
	for i, c := range cells {
		var near []*cell
		for _, other := range neighbours(cells, i) {
			if byCase[other] != nil {
				near = append(near, byCase[other])
			}
		}
		if len(near) == 0 || len(c.sample[baselineSide]) < enoughLaunches {
			continue
		}
		baseline, _ := c.withoutSpikes(baselineSide, near)
		candidate, spikes := c.withoutSpikes(candidateSide, near)
		smoothed[i] = newCell(c.Case, sample{baseline, candidate})
		candidateSpikes += spikes
	}
	return smoothed, candidateSpikes
}

// withoutSpikes returns one side's readings with the spikes lowered. It compares each reading with
// the side's other launches, and with the same launch in the near cells.
func (c *cell) withoutSpikes(side int, near []*cell) (readings []reading, spikes int) {
	readings = slices.Clone(c.sample[side])
	lowerMedian := math.Inf(-1)
	if n := len(readings); n > 1 {
		sorted := slices.Sorted(slices.Values(valuesOf(readings)))
		lowerMedian = sorted[(n-1)/2]
	}
	for i, r := range readings {
		level := lowerMedian
		for _, other := range near {
			if value, ok := other.valueOf(side, r.launch); ok {
				// The baseline's medians convert the other cell's value to this cell's scale.
				level = max(level, value-other.medians[baselineSide]+c.medians[baselineSide])
			}
		}
		if !math.IsInf(level, -1) && r.value > level+math.Log1p(spikeHeight) {
			readings[i].value = level
			spikes++
		}
	}
	return readings, spikes
}

// valueOf returns one launch's reading, if that launch measured the cell.
func (c *cell) valueOf(side, launch int) (value float64, ok bool) {
	at, found := slices.BinarySearchFunc(c.sample[side], launch, func(r reading, launch int) int {
		return r.launch - launch
	})
	if !found {
		return 0, false
	}
	return c.sample[side][at].value, true
}

// worstDisturbance returns the height of the baseline's highest spike that lasted through both
// placements of a size, or 0 if there is none. On a machine with such spikes, two slow readings
// from one launch are not independent evidence.
func worstDisturbance(cells []cell) (worst float64) {
	type sizeInLaunch struct {
		series result.Series
		bytes  int64
		launch int
	}
	heights := map[sizeInLaunch]float64{}
	for _, c := range cells {
		for _, r := range c.sample[baselineSide] {
			height := r.value - c.medians[baselineSide]
			if height > math.Log1p(spikeHeight) {
				key := sizeInLaunch{series: c.Series, bytes: c.Bytes, launch: r.launch}
				otherPlacement := heights[key]
				worst = max(worst, min(height, otherPlacement))
				heights[key] = height
			}
		}
	}
	return worst
}
