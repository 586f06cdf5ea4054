package compare

import (
	"math"
	"slices"

	"ncclbench/internal/result"
)

// spikeHeight is how far above every reading around it a reading must stand to be a spike.
const spikeHeight = 0.15

// flatten returns the cells with each spike lowered to the level around it, and
// how many the candidate had. One spike would otherwise decide a whole band: in
// the candidate as a slowdown, in the baseline as noise that hides a real one.
// Single sizes are judged on the readings as they were.
func flatten(cells []cell) (flat []cell, candidateSpikes int) {
	byCase := make(map[result.Case]*cell, len(cells))
	for i := range cells {
		byCase[cells[i].Case] = &cells[i]
	}
	flat = slices.Clone(cells)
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
		base, _ := c.withoutSpikes(baselineSide, near)
		candidate, spikes := c.withoutSpikes(candidateSide, near)
		flat[i], candidateSpikes = newCell(c.Case, sample{base, candidate}), candidateSpikes+spikes
	}
	return flat, candidateSpikes
}

// withoutSpikes holds each reading against the same launch in the near cells, and against the side's other launches.
func (c *cell) withoutSpikes(side int, near []*cell) (readings []reading, spikes int) {
	readings = slices.Clone(c.sample[side])
	others := math.Inf(-1)
	if n := len(readings); n > 1 {
		others = slices.Sorted(slices.Values(valuesOf(readings)))[(n-1)/2]
	}
	for i, r := range readings {
		level := others
		for _, other := range near {
			if at, found := slices.BinarySearchFunc(other.sample[side], r, func(a, b reading) int { return a.launch - b.launch }); found {
				level = max(level, other.sample[side][at].value-other.medians[baselineSide]+c.medians[baselineSide])
			}
		}
		if !math.IsInf(level, -1) && r.value > level+math.Log1p(spikeHeight) {
			readings[i].value, spikes = level, spikes+1
		}
	}
	return readings, spikes
}

// worstDisturbance returns the baseline's highest spike that lasted through both placements
// of a size, or 0. On a machine that has those, two readings of one launch are not two witnesses.
func worstDisturbance(cells []cell) (worst float64) {
	type moment struct {
		result.Series
		bytes  int64
		launch int
	}
	heights := map[moment]float64{}
	for _, c := range cells {
		for _, r := range c.sample[baselineSide] {
			if height := r.value - c.medians[baselineSide]; height > math.Log1p(spikeHeight) {
				at := moment{c.Series, c.Bytes, r.launch}
				worst, heights[at] = max(worst, min(height, heights[at])), height
			}
		}
	}
	return worst
}
