package diagnosis

import "slices"

const (
	// strikesToName is how often an end must be bad beside a cleared partner.
	strikesToName = 2
	// triesToConfirm is how often a unit alone, or a link between cleared ends, must be slow.
	triesToConfirm = 3
	// minToCompare is the fewest ends whose pairs can differ.
	minToCompare = 3
	// togetherFloor is the part of a pair's speed that many ends together must reach.
	togetherFloor = 0.4
)

// evidence is what the observations so far show.
type evidence struct {
	*Fleet
	Options
	// levels has each lane's healthy level, and pairs each end's observations with a partner.
	levels []float64
	pairs  [][]Observation
	// cleared marks the ends that are known to be good.
	cleared []bool
	// alone has each unit's observations by itself, and aloneLevels the healthy level of each kind.
	alone       [][]Observation
	aloneLevels map[string]float64
	together    [][]Observation // by lane
}

func weigh(fleet *Fleet, options Options, observations []Observation) *evidence {
	e := &evidence{
		Fleet: fleet, Options: options, levels: make([]float64, len(fleet.Lanes)), aloneLevels: map[string]float64{},
		pairs: make([][]Observation, len(fleet.Ends)), cleared: make([]bool, len(fleet.Ends)),
		alone: make([][]Observation, len(fleet.Units)), together: make([][]Observation, len(fleet.Lanes)),
	}
	// Retests have the fabric to themselves, so only the first rounds set the level.
	screened := make([][]float64, len(fleet.Lanes))
	for _, o := range observations {
		switch end := fleet.Ends[o.Ends[0]]; o.Stage {
		case Alone:
			e.alone[end.Unit] = append(e.alone[end.Unit], o)
		case Together:
			e.together[end.Lane] = append(e.together[end.Lane], o)
		default:
			e.pairs[o.Ends[0]], e.pairs[o.Ends[1]] = append(e.pairs[o.Ends[0]], o), append(e.pairs[o.Ends[1]], o)
			if o.Stage == Screen && o.sound() {
				screened[end.Lane] = append(screened[end.Lane], o.BusBW)
			}
		}
	}
	for lane, speeds := range screened {
		e.levels[lane] = healthyLevel(speeds, options.Threshold)
	}
	e.levelUnits()
	e.clear()
	return e
}

func (e *evidence) levelUnits() {
	speeds := map[string][]float64{}
	for unit, observations := range e.alone {
		if best := fastest(observations); best > 0 && e.Units[unit].Kind != "" {
			speeds[e.Units[unit].Kind] = append(speeds[e.Units[unit].Kind], best)
		}
	}
	for kind, list := range speeds {
		e.aloneLevels[kind] = healthyLevel(list, e.Threshold)
	}
}

func fastest(observations []Observation) (best float64) {
	for _, o := range observations {
		if o.sound() {
			best = max(best, o.BusBW)
		}
	}
	return best
}

func count(observations []Observation, holds func(Observation) bool) (n int) {
	for _, o := range observations {
		if holds(o) {
			n++
		}
	}
	return n
}

func (e *evidence) level(o Observation) float64 { return e.levels[e.Ends[o.Ends[0]].Lane] }

func (e *evidence) good(o Observation) bool {
	switch o.Stage {
	case Alone:
		return o.sound() && o.BusBW >= (1-e.Threshold)*e.aloneLevels[e.Units[e.Ends[o.Ends[0]].Unit].Kind]
	case Together:
		return o.sound() && (e.SharedGPU || o.BusBW >= togetherFloor*e.level(o))
	}
	return o.sound() && o.BusBW >= max((1-e.Threshold)*e.level(o), e.MinBusBW)
}

// clear marks each end that was part of a good pair, unless that was plainly the exception.
func (e *evidence) clear() {
	for end, pairs := range e.pairs {
		e.cleared[end] = slices.ContainsFunc(pairs, e.good)
	}
	revised := slices.Clone(e.cleared)
	for end, pairs := range e.pairs {
		// Partners are counted, not observations: a pair that is bad again and again points at its link.
		good, bad, corrupted := map[int]bool{}, map[int]bool{}, map[int]bool{}
		for _, o := range pairs {
			switch partner := o.other(end); {
			case e.good(o):
				good[partner] = true
			case e.cleared[partner] && o.Wrong != "":
				corrupted[partner] = true
			case e.cleared[partner]:
				bad[partner] = true
			}
		}
		if len(corrupted) >= strikesToName || len(bad) > len(good) {
			revised[end] = false
		}
	}
	e.cleared = revised
}

// strikes returns an end's bad observations with cleared partners.
func (e *evidence) strikes(end int) []Observation {
	return slices.DeleteFunc(slices.Clone(e.pairs[end]), func(o Observation) bool { return e.good(o) || !e.cleared[o.other(end)] })
}

// guilty reports whether an end is confirmed bad. A live scan asks for fresh proof, with partners chosen for being good.
func (e *evidence) guilty(end int) bool {
	return !e.cleared[end] && count(e.strikes(end), func(o Observation) bool { return e.Recorded || o.Stage == Retest }) >= strikesToName
}

// badAlone reports whether a unit is confirmed bad by itself.
func (e *evidence) badAlone(unit int) bool {
	tries := e.alone[unit]
	return len(tries) >= triesToConfirm && !slices.ContainsFunc(tries, e.good) || len(tries)-count(tries, Observation.sound) >= strikesToName
}

// doubtfulLinks returns the observations of each pair of cleared ends that has been bad, and either never good or once unsound.
func (e *evidence) doubtfulLinks() (links [][]Observation) {
	for end, pairs := range e.pairs {
		seen := map[int]bool{}
		for _, o := range pairs {
			partner := o.other(end)
			if partner < end || seen[partner] || e.good(o) || !e.cleared[end] || !e.cleared[partner] {
				continue
			}
			seen[partner] = true
			tries := slices.DeleteFunc(slices.Clone(pairs), func(o Observation) bool { return o.other(end) != partner })
			if !slices.ContainsFunc(tries, e.good) || count(tries, Observation.sound) < len(tries) {
				links = append(links, tries)
			}
		}
	}
	return links
}
