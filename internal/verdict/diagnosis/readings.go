package diagnosis

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// Reading is one observation as a heat map shows it.
type Reading struct {
	// Ratio is the speed divided by the healthy level. It is 0 after a failure, and NaN if
	// nothing was measured.
	Ratio       float64
	Description string
}

// UnitReadings has one reading for each rail of a host or a GPU.
type UnitReadings struct {
	Name      string
	IsSuspect bool
	Rails     []Reading
}

// PairReading is the reading of two units. A and B are indexes into the result of
// Report.UnitReadings, and A is less than B.
type PairReading struct {
	A, B int
	Reading
}

func (e *evidence) reading(o Observation) Reading {
	if o.failed() {
		return Reading{Description: e.describe(o)}
	}
	return Reading{Ratio: o.BusBW / e.laneLevel(o), Description: e.describe(o)}
}

func byRatio(a, b Reading) int { return cmp.Compare(a.Ratio, b.Ratio) }

// UnitReadings returns a reading for each rail of each unit: its median result with healthy
// partners.
func (r *Report) UnitReadings() []UnitReadings {
	e := r.evidence
	units := make([]UnitReadings, len(e.Units))
	for index, unit := range e.Units {
		units[index].Name = unit.Name
		for _, end := range unit.Ends {
			units[index].Rails = append(units[index].Rails, e.medianReading(end))
		}
	}
	for _, s := range r.Suspects {
		units[s.unit].IsSuspect = true
	}
	return units
}

// medianReading returns an end's median result with cleared partners. If the end is neither
// cleared nor confirmed bad, all its results count.
func (e *evidence) medianReading(end int) Reading {
	undecided := !e.cleared[end] && !e.badInPairs(end)
	var readings []Reading
	for _, o := range e.pairs[end] {
		if undecided || e.cleared[o.partnerOf(end)] {
			readings = append(readings, e.reading(o))
		}
	}
	if len(readings) == 0 {
		return Reading{Ratio: math.NaN(), Description: e.endName(end)}
	}
	slices.SortFunc(readings, byRatio)
	return readings[len(readings)/2]
}

// PairReadings returns a reading for each pair of units that was measured: the best try on the
// pair's worst rail.
func (r *Report) PairReadings() (pairs []PairReading) {
	e := r.evidence
	for index, unit := range e.Units {
		worst := map[int]Reading{}
		for _, end := range unit.Ends {
			for partner, reading := range e.bestByPartner(end, index) {
				if before, ok := worst[partner]; !ok || reading.Ratio < before.Ratio {
					worst[partner] = reading
				}
			}
		}
		for _, partner := range slices.Sorted(maps.Keys(worst)) {
			pairs = append(pairs, PairReading{A: index, B: partner, Reading: worst[partner]})
		}
	}
	return pairs
}

// bestByPartner returns an end's best reading with each unit that comes after the end's own unit.
// Leaving out the earlier units lists each pair once.
func (e *evidence) bestByPartner(end, ownUnit int) map[int]Reading {
	best := map[int]Reading{}
	for _, o := range e.pairs[end] {
		partner := e.Ends[o.partnerOf(end)].Unit
		if partner <= ownUnit {
			continue
		}
		reading := e.reading(o)
		if before, ok := best[partner]; !ok || reading.Ratio > before.Ratio {
			best[partner] = reading
		}
	}
	return best
}
