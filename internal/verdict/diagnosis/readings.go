package diagnosis

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// Reading is one observation as a heat map shows it.
type Reading struct {
	// Ratio is the speed over the healthy level. It is 0 after a failure, and NaN if nothing was measured.
	Ratio       float64
	Description string
}

// UnitReadings has one reading for each rail of a host or a GPU.
type UnitReadings struct {
	Name      string
	IsSuspect bool
	Rails     []Reading
}

// PairReading is the reading of two units, which are numbered as in UnitReadings. A is below B.
type PairReading struct {
	A, B int
	Reading
}

func (e *evidence) reading(o Observation) Reading {
	if !o.sound() {
		return Reading{Description: e.describe(o)}
	}
	return Reading{Ratio: o.BusBW / e.level(o), Description: e.describe(o)}
}

func byRatio(a, b Reading) int { return cmp.Compare(a.Ratio, b.Ratio) }

// UnitReadings gives each rail of each unit its median result with healthy partners.
func (r *Report) UnitReadings() []UnitReadings {
	e := r.evidence
	units := make([]UnitReadings, len(e.Units))
	for index, unit := range e.Units {
		units[index].Name = unit.Name
		for _, end := range unit.Ends {
			var readings []Reading
			for _, o := range e.pairs[end] {
				if e.cleared[o.other(end)] || !e.cleared[end] && !e.guilty(end) {
					readings = append(readings, e.reading(o))
				}
			}
			if slices.SortFunc(readings, byRatio); readings == nil {
				readings = []Reading{{Ratio: math.NaN(), Description: e.endName(end)}}
			}
			units[index].Rails = append(units[index].Rails, readings[len(readings)/2])
		}
	}
	for _, s := range r.Suspects {
		units[s.unit].IsSuspect = true
	}
	return units
}

// PairReadings gives each pair that was tried its best try on its worst rail.
func (r *Report) PairReadings() (pairs []PairReading) {
	e := r.evidence
	for index, unit := range e.Units {
		worst := map[int]Reading{}
		for _, end := range unit.Ends {
			best := map[int]Reading{}
			for _, o := range e.pairs[end] {
				partner, reading := e.Ends[o.other(end)].Unit, e.reading(o)
				if before, tried := best[partner]; partner > index && (!tried || reading.Ratio > before.Ratio) {
					best[partner] = reading
				}
			}
			for partner, reading := range best {
				if before, tried := worst[partner]; !tried || reading.Ratio < before.Ratio {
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
