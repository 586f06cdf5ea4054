package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ncclbench/internal/base/units"
)

// maxListedUnits is how many units a message names.
const maxListedUnits = 8

// Judge returns the verdict on the observations.
func Judge(fleet *Fleet, options Options, observations []Observation) *Report {
	e := newEvidence(fleet, options, observations)
	// The lists are empty and not nil, so that JSON shows them as [].
	r := &Report{
		Format:       1,
		Suspects:     []Suspect{},
		Findings:     []string{},
		Doubts:       []string{},
		Notes:        []string{},
		Healthy:      []HealthyHost{},
		Observations: append([]Observation{}, observations...),
		evidence:     e,
	}
	for unit := range fleet.Units {
		r.Suspects = append(r.Suspects, e.suspectsOf(unit)...)
	}
	for lane := range fleet.Lanes {
		r.judgeLaneLevel(lane)
		r.judgeLaneTogether(lane)
	}
	r.judgeLinks()
	healthy := e.healthyUnits()
	r.judgeOtherUnits(healthy)
	r.listHealthyHosts(healthy)
	r.noteUniqueUnits()
	r.conclude()
	return r
}

// judgeLaneLevel records a lane's healthy level, and checks it against --min-busbw and against
// the other rails.
func (r *Report) judgeLaneLevel(lane int) {
	e := r.evidence
	name := e.Lanes[lane].Name
	level := e.laneLevels[lane]
	if level == 0 {
		return
	}
	r.Levels = append(r.Levels, Level{
		Lane:     name,
		BusBW:    level,
		Together: fastest(e.together[lane]),
	})
	if len(e.Units) < minToCompare {
		if level < e.MinBusBW {
			r.addDoubt("the only pair on %s reaches %s GB/s, below --min-busbw %g",
				name, units.Number(level), e.MinBusBW)
		}
		return
	}
	bestLevel := slices.Max(e.laneLevels)
	switch {
	case level < e.MinBusBW:
		r.addFinding("even the best pairs of %s reach only %s GB/s, below --min-busbw %g",
			name, units.Number(level), e.MinBusBW)
	case !e.Recorded && level < (1-e.Threshold)*bestLevel:
		r.addFinding("%s is slow between all hosts: %s on the best rail. "+
			"Check what the hosts share on this rail, such as its switch",
			name, compareSpeeds(level, bestLevel))
	}
}

// judgeLaneTogether checks the results of running all healthy ends of a lane at once.
func (r *Report) judgeLaneTogether(lane int) {
	e := r.evidence
	tries := e.together[lane]
	if failed := slices.IndexFunc(tries, Observation.failed); failed >= 0 {
		r.addFinding("%s", e.describe(tries[failed]))
	} else if e.neverGood(tries) {
		r.addFinding("the fabric is slow under load: %s, but a single pair reaches %s GB/s",
			e.describe(tries[0]), units.Number(e.laneLevels[lane]))
	}
}

// judgeLinks reports the pairs that are bad although both of their ends are good.
func (r *Report) judgeLinks() {
	e := r.evidence
	badTriesNeeded := triesToConfirm
	if e.Recorded {
		badTriesNeeded = strikesToBlame
	}
	for _, tries := range e.linksInDoubt() {
		bad := slices.DeleteFunc(slices.Clone(tries), e.good)
		// Wrong data is the worst result. After that, the slowest is the worst.
		worst := slices.MinFunc(bad, func(a, b Observation) int {
			return cmp.Or(strings.Compare(b.Wrong, a.Wrong), cmp.Compare(a.BusBW, b.BusBW))
		})
		text := fmt.Sprintf("%s, in %d of %d tries. Both work well with other partners",
			e.describe(worst), len(bad), len(tries))
		failedLive := worst.Failure != "" && !e.Recorded
		clearlySlowBelow := max((1-2*e.Threshold)*e.laneLevel(worst), e.MinBusBW)
		switch {
		case len(bad) >= badTriesNeeded || worst.hasWrongData() || failedLive:
			r.addFinding("a bad link: %s", text)
		case worst.succeeded() && worst.BusBW < clearlySlowBelow:
			r.addDoubt("%s. Measure this pair again, "+
				"or raise --threshold if the links differ by design", text)
		default:
			r.Notes = append(r.Notes, text)
		}
	}
}

// judgeOtherUnits reports the faults and doubts about units that are not suspects.
func (r *Report) judgeOtherUnits(healthy []bool) {
	e := r.evidence
	isSuspect := make([]bool, len(e.Units))
	for _, s := range r.Suspects {
		isSuspect[s.unit] = true
	}
	var undecided []string
	// example is a bad result of an undecided unit, preferably one with wrong data.
	var example Observation
	for index, unit := range e.Units {
		if isSuspect[index] {
			continue
		}
		if failed := slices.IndexFunc(e.alone[index], Observation.failed); failed >= 0 {
			r.addFinding("%s. This happened only once", e.describe(e.alone[index][failed]))
		}
		if healthy[index] {
			continue
		}
		undecided = append(undecided, unit.Name)
		for _, end := range unit.Ends {
			for _, o := range e.pairs[end] {
				explainedByPartner := isSuspect[e.Ends[o.partnerOf(end)].Unit]
				if !e.good(o) && !explainedByPartner && !example.hasWrongData() {
					example = o
				}
			}
		}
	}
	if example.hasWrongData() {
		r.addFinding("%s", e.describe(example))
	}
	hasSeveralPairs := func(lane Lane) bool { return len(lane.Ends) >= minToCompare }
	switch {
	case undecided != nil && example.Ends != nil:
		r.addDoubt("cannot tell which of %s is at fault: "+
			"there were too few tests with a healthy partner. One bad result was %s",
			units.List(undecided, maxListedUnits), e.describe(example))
	case undecided != nil:
		r.addDoubt("cannot judge %s: no healthy partner was available to test with",
			units.List(undecided, maxListedUnits))
	case e.MinBusBW == 0 && !slices.ContainsFunc(e.Lanes, hasSeveralPairs):
		r.addDoubt("a single pair has nothing to be compared with; " +
			"add a third host or GPU, or set --min-busbw")
	}
}

// listHealthyHosts lists the hosts on which every unit is healthy.
func (r *Report) listHealthyHosts(healthy []bool) {
	hasUnhealthyUnit := map[string]bool{}
	slots := map[string]int{}
	for index, unit := range r.evidence.Units {
		slots[unit.Host] += unit.Slots
		if !healthy[index] {
			hasUnhealthyUnit[unit.Host] = true
		}
	}
	for _, unit := range r.evidence.Units {
		if slots[unit.Host] > 0 && !hasUnhealthyUnit[unit.Host] {
			r.Healthy = append(r.Healthy, HealthyHost{Host: unit.Host, Slots: slots[unit.Host]})
			delete(slots, unit.Host) // list each host once
		}
	}
}

// noteUniqueUnits adds a note for each unit that is the only one of its kind. There was no other
// unit to compare its speed alone with.
func (r *Report) noteUniqueUnits() {
	countByKind := map[string]int{}
	for _, unit := range r.evidence.Units {
		countByKind[unit.Kind]++
	}
	for _, unit := range r.evidence.Units {
		if unit.Kind != "" && countByKind[unit.Kind] == 1 && len(countByKind) > 1 {
			r.Notes = append(r.Notes, fmt.Sprintf(
				"%s, with %s, differs from the others in rank count or GPU model, "+
					"so its speed on its own was not judged",
				unit.Name, units.Count(unit.Slots, "rank")))
		}
	}
}
