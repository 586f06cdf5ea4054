package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ncclbench/internal/base/stats"
	"ncclbench/internal/base/units"
)

func (e *evidence) suspectsOf(index int) (suspects []Suspect) {
	unit := e.Units[index]
	if e.badAlone(index) {
		s := e.suspect(index, e.alone[index], e.aloneLevels[unit.Kind])
		s.Problem += " on its own"
		return []Suspect{s}
	}
	var all []Observation
	for _, end := range unit.Ends {
		if !e.guilty(end) {
			continue
		}
		lane := e.Ends[end].Lane
		s := e.suspect(index, e.strikes(end), e.levels[lane])
		if !e.Recorded && len(unit.Ends) > 1 {
			s.Rail, s.GPU, s.Name = &lane, e.Ends[end].GPU, e.endName(end)
		}
		suspects, all = append(suspects, s), append(all, e.strikes(end)...)
	}
	if len(suspects) > 1 && e.Recorded {
		return suspects[:1] // unlike runs have unlike speeds, so one kind stands for all
	}
	if len(suspects) > 1 && len(suspects) == len(unit.Ends) {
		return []Suspect{e.suspect(index, all, suspects[0].Healthy)}
	}
	return suspects
}

func (e *evidence) suspect(index int, strikes []Observation, level float64) Suspect {
	const shown = 4
	unit := e.Units[index]
	s := Suspect{Host: unit.Host, Name: unit.Name, Problem: problem(strikes), Healthy: level, unit: index}
	var speeds []float64
	for _, o := range strikes {
		if o.sound() {
			speeds = append(speeds, o.BusBW)
		}
	}
	if speeds != nil {
		s.BusBW = stats.Median(speeds)
	}
	if len(unit.Ends) == 1 {
		s.GPU = e.Ends[unit.Ends[0]].GPU
	}
	for _, o := range strikes[max(0, len(strikes)-shown):] {
		s.Evidence = append(s.Evidence, e.describe(o))
	}
	return s
}

func problem(observations []Observation) string {
	switch {
	case slices.ContainsFunc(observations, func(o Observation) bool { return o.Wrong != "" }):
		return "wrong data"
	case 2*count(observations, Observation.sound) <= len(observations):
		return "fails"
	}
	return slow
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
	var who string
	switch o.Stage {
	case Alone:
		who = e.Units[e.Ends[o.Ends[0]].Unit].Name + " alone"
	case Together:
		who = fmt.Sprintf("the %d healthy ones together on %s", len(o.Ends), e.Lanes[e.Ends[o.Ends[0]].Lane].Name)
	default:
		who = e.endName(o.Ends[0]) + " with " + e.endName(o.Ends[1])
	}
	if o.Source != "" {
		who += " (" + o.Source + ")"
	}
	if o.Wrong != "" {
		return who + ": wrong data at " + o.Wrong
	}
	return who + ": " + cmp.Or(o.Failure, units.Number(o.BusBW)+" GB/s")
}

func against(speed, level float64) string {
	return fmt.Sprintf("%s GB/s against a healthy %s (%.0f%%)", units.Number(speed), units.Number(level), 100*speed/level)
}

func (s Suspect) String() string {
	if strings.HasPrefix(s.Problem, slow) {
		return fmt.Sprintf("%s is %s: %s", s.Name, s.Problem, against(s.BusBW, s.Healthy))
	}
	return fmt.Sprintf("%s: %s", s.Name, s.Problem)
}
