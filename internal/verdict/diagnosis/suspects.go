package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ncclbench/internal/base/units"
)

// The values of Suspect.Problem.
const (
	problemSlow      = "slow"
	problemWrongData = "wrong data"
	problemFails     = "fails"
	nowAndThen       = " now and then"
)

// suspectsOf returns the parts of a unit that are confirmed bad: the whole unit, or some rails.
func (e *evidence) suspectsOf(index int) (suspects []Suspect) {
	unit := e.Units[index]
	if e.badAlone(index) {
		s := e.newSuspect(index, e.alone[index], e.aloneLevels[unit.Kind])
		s.Problem += " on its own"
		return []Suspect{s}
	}
	var allStrikes []Observation
	anyComesAndGoes := false
	for _, end := range unit.Ends {
		if !e.ends[end].confirmedBad {
			continue
		}
		lane := e.Ends[end].Lane
		strikes := e.ends[end].strikes
		shown := e.onWorstPath(strikes)
		s := e.newSuspect(index, shown, e.levelOf(shown[0]))
		if e.comesAndGoes(end, e.pathLevelOf(shown[0])) {
			s.Problem += nowAndThen
			anyComesAndGoes = true
		}
		if !e.Recorded && len(unit.Ends) > 1 {
			s.Rail = &lane
			s.GPU = e.Ends[end].GPU
			s.Name = e.endName(end)
		}
		suspects = append(suspects, s)
		allStrikes = append(allStrikes, strikes...)
	}
	if len(suspects) > 1 && e.Recorded {
		// Different kinds of run have different speeds and cannot be merged. Report the first kind.
		return suspects[:1]
	}
	if len(suspects) > 1 && len(suspects) == len(unit.Ends) {
		// Every rail is bad, so blame the whole unit.
		whole := e.newSuspect(index, allStrikes, suspects[0].Healthy)
		if anyComesAndGoes {
			whole.Problem += nowAndThen
		}
		return []Suspect{whole}
	}
	return suspects
}

// onWorstPath returns the strikes that took the same kind of path as the worst of them.
// Speeds on different kinds of path cannot be summed up in one figure.
func (e *evidence) onWorstPath(strikes []Observation) []Observation {
	worst := slices.MinFunc(strikes, func(a, b Observation) int {
		return cmp.Or(strings.Compare(b.Wrong, a.Wrong), byRatio(e.reading(a), e.reading(b)))
	})
	return filter(strikes, func(o Observation) bool {
		return e.pathLevelOf(o) == e.pathLevelOf(worst)
	})
}

// comesAndGoes reports whether a bad end also had good results, on the path on which it was bad.
func (e *evidence) comesAndGoes(end int, badPath *pathLevel) bool {
	return e.isCleared(end) && slices.ContainsFunc(e.pairsOf(end), func(o Observation) bool {
		return e.good(o) && e.pathLevelOf(o) == badPath
	})
}

// newSuspect describes a unit, given its bad results and the level that it should have reached.
func (e *evidence) newSuspect(index int, strikes []Observation, level float64) Suspect {
	const maxShownStrikes = 4
	unit := e.Units[index]
	s := Suspect{
		Host:    unit.Host,
		Name:    unit.Name,
		Problem: problemOf(strikes),
		Healthy: level,
		unit:    index,
	}
	s.BusBW = medianSpeed(strikes)
	if len(unit.Ends) == 1 {
		s.GPU = e.Ends[unit.Ends[0]].GPU
	}
	for _, o := range strikes[max(0, len(strikes)-maxShownStrikes):] {
		s.Evidence = append(s.Evidence, e.describe(o))
	}
	return s
}

// problemOf names the most serious problem that the bad results show.
func problemOf(observations []Observation) string {
	switch {
	case slices.ContainsFunc(observations, Observation.hasWrongData):
		return problemWrongData
	case 2*count(observations, Observation.succeeded) <= len(observations):
		return problemFails
	}
	return problemSlow
}

func (e *evidence) endName(index int) string {
	end := e.Ends[index]
	unit := e.Units[end.Unit]
	switch {
	case e.Recorded || len(unit.Ends) == 1:
		return unit.Name
	case end.GPU != nil:
		return fmt.Sprintf("%s %s (GPU %s)", unit.Name, e.Lanes[end.Lane].Name, end.GPU.PCI)
	}
	return unit.Name + " " + e.Lanes[end.Lane].Name
}

// describe puts an observation in words.
func (e *evidence) describe(o Observation) string {
	var subject string
	switch o.Stage {
	case Alone:
		subject = e.Units[e.Ends[o.Ends[0]].Unit].Name + " alone"
	case Together:
		subject = fmt.Sprintf("the %d healthy ranks together on %s",
			len(o.Ends), e.Lanes[e.Ends[o.Ends[0]].Lane].Name)
	default:
		subject = e.endName(o.Ends[0]) + " with " + e.endName(o.Ends[1])
	}
	if o.Source != "" {
		subject += " (" + o.Source + ")"
	}
	if o.hasWrongData() {
		return subject + ": wrong data at " + o.Wrong
	}
	return subject + ": " + cmp.Or(o.Failure, units.Number(o.BusBW)+" GB/s")
}

func compareSpeeds(speed, level float64) string {
	return fmt.Sprintf("%s GB/s, %.0f%% of the healthy %s GB/s",
		units.Number(speed), 100*speed/level, units.Number(level))
}

func (s Suspect) String() string {
	if strings.HasPrefix(s.Problem, problemSlow) {
		return fmt.Sprintf("%s is %s: %s", s.Name, s.Problem, compareSpeeds(s.BusBW, s.Healthy))
	}
	return fmt.Sprintf("%s: %s", s.Name, s.Problem)
}
