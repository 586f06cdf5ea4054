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
	return Reading{Ratio: o.BusBW / e.levelOf(o), Description: e.describe(o)}
}

func byRatio(a, b Reading) int { return cmp.Compare(a.Ratio, b.Ratio) }

// UnitReadings returns a reading for each rail of each unit: its median result with healthy
// partners. The units come island by island, so that islands show as blocks.
func (r *Report) UnitReadings() []UnitReadings {
	e := r.evidence
	units := make([]UnitReadings, len(e.Units))
	for index, number := range r.unitOrder {
		unit := e.Units[number]
		units[index].Name = unit.Name
		for _, end := range unit.Ends {
			units[index].Rails = append(units[index].Rails, e.medianReading(end))
		}
	}
	places := r.unitPlaces()
	for _, s := range r.Suspects {
		units[places[s.unit]].IsSuspect = true
	}
	return units
}

// unitPlaces returns the place of each unit in unitOrder.
func (r *Report) unitPlaces() []int {
	places := make([]int, len(r.unitOrder))
	for place, unit := range r.unitOrder {
		places[unit] = place
	}
	return places
}

// medianReading returns an end's median result with cleared partners. If the end is neither
// cleared nor confirmed bad, all its results count. Results with other islands are left out.
func (e *evidence) medianReading(end int) Reading {
	undecided := !e.isCleared(end) && !e.ends[end].confirmedBad
	var readings []Reading
	for _, o := range e.pairsOf(end) {
		inOwnIsland := e.laneOf(end).inOneIsland([2]int(o.Ends))
		if undecided || inOwnIsland {
			readings = append(readings, e.reading(o))
		}
	}
	if !e.isCleared(end) {
		for _, o := range e.ends[end].strikes {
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
	places := r.unitPlaces()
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
			a, b := min(places[index], places[partner]), max(places[index], places[partner])
			pairs = append(pairs, PairReading{A: a, B: b, Reading: worst[partner]})
		}
	}
	return pairs
}

// bestByPartner returns an end's best reading with each unit that comes after the end's own unit.
// Leaving out the earlier units lists each pair once.
func (e *evidence) bestByPartner(end, ownUnit int) map[int]Reading {
	best := map[int]Reading{}
	for _, o := range e.pairsOf(end) {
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
