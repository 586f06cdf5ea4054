package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ncclbench/internal/base/units"
)

const slow = "slow"

// Judge draws the verdict from the observations.
func Judge(fleet *Fleet, options Options, observations []Observation) *Report {
	e := weigh(fleet, options, observations)
	r := &Report{
		Format: 1, evidence: e, Observations: append([]Observation{}, observations...),
		Suspects: []Suspect{}, Findings: []string{}, Doubts: []string{}, Notes: []string{}, Healthy: []HealthyHost{},
	}
	for unit := range fleet.Units {
		r.Suspects = append(r.Suspects, e.suspectsOf(unit)...)
	}
	r.judgeLanes()
	r.judgeLinks()
	r.judgeRest()
	r.noteOddUnits()
	r.conclude()
	return r
}

// judgeLanes looks for what is wrong with a whole rail.
func (r *Report) judgeLanes() {
	e := r.evidence
	for lane, level := range e.levels {
		name, best := e.Lanes[lane].Name, slices.Max(e.levels)
		if level > 0 {
			r.Levels = append(r.Levels, Level{Lane: name, BusBW: level, Together: fastest(e.together[lane])})
		}
		switch {
		case level > 0 && level < e.MinBusBW && len(e.Units) < minToCompare:
			r.doubt("the one pair of %s reaches %s GB/s, below --min-busbw %g", name, units.Number(level), e.MinBusBW)
		case level == 0 || len(e.Units) < minToCompare:
		case level < e.MinBusBW:
			r.finding("even the best pairs of %s reach only %s GB/s, below --min-busbw %g", name, units.Number(level), e.MinBusBW)
		case !e.Recorded && level < (1-e.Threshold)*best:
			r.finding("%s is slow between all hosts: %s on the best rail. Look at what they share, such as its switch", name, against(level, best))
		}
		tries := e.together[lane]
		if unsound := slices.IndexFunc(tries, func(o Observation) bool { return !o.sound() }); unsound >= 0 {
			r.finding("%s", e.describe(tries[unsound]))
		} else if len(tries) >= triesToConfirm && !slices.ContainsFunc(tries, e.good) {
			r.finding("the fabric is slow though no pair is: %s, where a pair reaches %s", e.describe(tries[0]), units.Number(level))
		}
	}
}

// judgeLinks looks at bad pairs of good ends.
func (r *Report) judgeLinks() {
	e := r.evidence
	needed := triesToConfirm
	if e.Recorded {
		needed = strikesToName
	}
	for _, tries := range e.doubtfulLinks() {
		bad := slices.DeleteFunc(slices.Clone(tries), e.good)
		worst := slices.MinFunc(bad, func(a, b Observation) int {
			return cmp.Or(strings.Compare(b.Wrong, a.Wrong), cmp.Compare(a.BusBW, b.BusBW))
		})
		text := fmt.Sprintf("%s, in %d of %d tries, though each does well with others", e.describe(worst), len(bad), len(tries))
		switch {
		case len(bad) >= needed || worst.Wrong != "" || worst.Failure != "" && !e.Recorded:
			r.finding("a bad link: %s", text)
		case worst.sound() && worst.BusBW < max((1-2*e.Threshold)*e.level(worst), e.MinBusBW):
			r.doubt("%s; a repeat would settle it, or a larger --threshold if links differ by design", text)
		default:
			r.Notes = append(r.Notes, text)
		}
	}
}

// judgeRest sorts the units that are not suspects into the healthy and the undecided.
func (r *Report) judgeRest() {
	e := r.evidence
	healthy, named := e.healthyUnits(), make([]bool, len(e.Units))
	for _, s := range r.Suspects {
		named[s.unit] = true
	}
	var undecided []string
	var example Observation
	unwell, slots := map[string]bool{}, map[string]int{}
	for index, unit := range e.Units {
		unwell[unit.Host], slots[unit.Host] = unwell[unit.Host] || !healthy[index], slots[unit.Host]+unit.Slots
		if named[index] {
			continue
		}
		if once := slices.IndexFunc(e.alone[index], func(o Observation) bool { return !o.sound() }); once >= 0 {
			r.finding("%s, though only once", e.describe(e.alone[index][once]))
		}
		if healthy[index] {
			continue
		}
		undecided = append(undecided, unit.Name)
		for _, end := range unit.Ends {
			for _, o := range e.pairs[end] {
				// A partner that is named explains the result.
				if !e.good(o) && example.Wrong == "" && !named[e.Ends[o.other(end)].Unit] {
					example = o
				}
			}
		}
	}
	for _, unit := range e.Units {
		if count := slots[unit.Host]; count > 0 && !unwell[unit.Host] {
			r.Healthy, slots[unit.Host] = append(r.Healthy, HealthyHost{unit.Host, count}), 0
		}
	}
	if example.Wrong != "" {
		r.finding("%s", e.describe(example))
	}
	switch {
	case undecided != nil && example.Ends != nil:
		r.doubt("cannot tell which of %s is at fault, for want of repeats with a partner known to be good. For example, %s",
			units.List(undecided, 8), e.describe(example))
	case undecided != nil:
		r.doubt("cannot judge %s, for want of a healthy partner", units.List(undecided, 8))
	case e.MinBusBW == 0 && !slices.ContainsFunc(e.Lanes, func(lane Lane) bool { return len(lane.Ends) >= minToCompare }):
		r.doubt("a single pair has nothing to be compared with; add a third, or give --min-busbw")
	}
}

// noteOddUnits names those that have no like, and so were held against nothing when alone.
func (r *Report) noteOddUnits() {
	alike := map[string]int{}
	for _, unit := range r.evidence.Units {
		alike[unit.Kind]++
	}
	for _, unit := range r.evidence.Units {
		if unit.Kind != "" && alike[unit.Kind] == 1 && len(alike) > 1 {
			r.Notes = append(r.Notes, fmt.Sprintf("%s, with %s, is unlike the others, so its speed alone was not judged", unit.Name, units.Count(unit.Slots, "rank")))
		}
	}
}
