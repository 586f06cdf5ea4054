package diagnosis

import "slices"

const (
	// strikesToBlame is how many bad results with cleared partners confirm that an end is bad.
	strikesToBlame = 2
	// triesToConfirm is how many slow results confirm that a unit alone, a link between cleared
	// ends, or a whole lane together is slow.
	triesToConfirm = 3
	// minToCompare is the smallest number of ends that gives more than one pair.
	minToCompare = 3
	// minTogetherFraction is the fraction of a pair's speed that many ends together must reach.
	minTogetherFraction = 0.4
)

// evidence is what the observations so far show.
type evidence struct {
	*Fleet
	Options

	// The observations, sorted by what was measured.
	alone    [][]Observation // by unit
	pairs    [][]Observation // by end; each observation is listed under both of its ends
	together [][]Observation // by lane

	// laneLevels has the healthy level of each lane's pairs.
	laneLevels []float64
	// aloneLevels has the healthy level of a unit alone, for each Unit.Kind.
	aloneLevels map[string]float64
	// cleared marks the ends that are known to be good.
	cleared []bool
}

func newEvidence(fleet *Fleet, options Options, observations []Observation) *evidence {
	e := &evidence{
		Fleet:       fleet,
		Options:     options,
		alone:       make([][]Observation, len(fleet.Units)),
		pairs:       make([][]Observation, len(fleet.Ends)),
		together:    make([][]Observation, len(fleet.Lanes)),
		laneLevels:  make([]float64, len(fleet.Lanes)),
		aloneLevels: map[string]float64{},
		cleared:     make([]bool, len(fleet.Ends)),
	}
	// A retest shares the fabric with fewer pairs, so only screening sets the healthy level.
	screeningSpeeds := make([][]float64, len(fleet.Lanes))
	for _, o := range observations {
		first := fleet.Ends[o.Ends[0]]
		switch o.Stage {
		case Alone:
			e.alone[first.Unit] = append(e.alone[first.Unit], o)
		case Together:
			e.together[first.Lane] = append(e.together[first.Lane], o)
		default:
			for _, end := range o.Ends {
				e.pairs[end] = append(e.pairs[end], o)
			}
			if o.Stage == Screen && o.succeeded() {
				screeningSpeeds[first.Lane] = append(screeningSpeeds[first.Lane], o.BusBW)
			}
		}
	}
	for lane, speeds := range screeningSpeeds {
		e.laneLevels[lane] = healthyLevel(speeds, options.Threshold)
	}
	e.setAloneLevels()
	e.markCleared()
	return e
}

func (e *evidence) setAloneLevels() {
	speedsByKind := map[string][]float64{}
	for unit, observations := range e.alone {
		kind := e.Units[unit].Kind
		if best := fastest(observations); best > 0 && kind != "" {
			speedsByKind[kind] = append(speedsByKind[kind], best)
		}
	}
	for kind, speeds := range speedsByKind {
		e.aloneLevels[kind] = healthyLevel(speeds, e.Threshold)
	}
}

// fastest returns the highest bus bandwidth among the observations that succeeded, or 0.
func fastest(observations []Observation) (best float64) {
	for _, o := range observations {
		if o.succeeded() {
			best = max(best, o.BusBW)
		}
	}
	return best
}

func count(observations []Observation, matches func(Observation) bool) (n int) {
	for _, o := range observations {
		if matches(o) {
			n++
		}
	}
	return n
}

// filter returns a new slice with the items that match.
func filter[T any](items []T, matches func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !matches(item) })
}

// laneLevel returns the healthy level of the observation's lane.
func (e *evidence) laneLevel(o Observation) float64 { return e.laneLevels[e.Ends[o.Ends[0]].Lane] }

// good reports whether an observation succeeded and was fast enough for its stage.
func (e *evidence) good(o Observation) bool {
	if o.failed() {
		return false
	}
	switch o.Stage {
	case Alone:
		unit := e.Units[e.Ends[o.Ends[0]].Unit]
		return o.BusBW >= (1-e.Threshold)*e.aloneLevels[unit.Kind]
	case Together:
		return e.SharedGPU || o.BusBW >= minTogetherFraction*e.laneLevel(o)
	}
	return o.BusBW >= max((1-e.Threshold)*e.laneLevel(o), e.MinBusBW)
}

func (e *evidence) anyGood(tries []Observation) bool { return slices.ContainsFunc(tries, e.good) }

// inDoubt reports whether no try was good, or any try failed.
func (e *evidence) inDoubt(tries []Observation) bool {
	return !e.anyGood(tries) || slices.ContainsFunc(tries, Observation.failed)
}

// neverGood reports whether there were enough tries to be sure, and none of them was good.
func (e *evidence) neverGood(tries []Observation) bool {
	return len(tries) >= triesToConfirm && !e.anyGood(tries)
}

func (e *evidence) isCleared(end int) bool { return e.cleared[end] }

// markCleared clears each end that was in a good pair, unless its bad results outweigh that.
func (e *evidence) markCleared() {
	for end, pairs := range e.pairs {
		e.cleared[end] = e.anyGood(pairs)
	}
	revised := slices.Clone(e.cleared)
	for end, pairs := range e.pairs {
		// Count partners, not observations. If one pair is bad again and again, the likely cause
		// is its link and not this end.
		goodPartners := map[int]bool{}
		badPartners := map[int]bool{}
		wrongDataPartners := map[int]bool{}
		for _, o := range pairs {
			partner := o.partnerOf(end)
			switch {
			case e.good(o):
				goodPartners[partner] = true
			case e.cleared[partner] && o.hasWrongData():
				wrongDataPartners[partner] = true
			case e.cleared[partner]:
				badPartners[partner] = true
			}
		}
		if len(wrongDataPartners) >= strikesToBlame || len(badPartners) > len(goodPartners) {
			revised[end] = false
		}
	}
	e.cleared = revised
}

// strikes returns an end's bad observations with cleared partners.
func (e *evidence) strikes(end int) []Observation {
	return filter(e.pairs[end], func(o Observation) bool {
		return !e.good(o) && e.cleared[o.partnerOf(end)]
	})
}

// badInPairs reports whether an end is confirmed bad. In a live scan only retests count, because
// they are new measurements with partners that were chosen for being good.
func (e *evidence) badInPairs(end int) bool {
	confirms := func(o Observation) bool { return e.Recorded || o.Stage == Retest }
	return !e.cleared[end] && count(e.strikes(end), confirms) >= strikesToBlame
}

// badAlone reports whether a unit is confirmed bad by itself.
func (e *evidence) badAlone(unit int) bool {
	tries := e.alone[unit]
	return e.neverGood(tries) || count(tries, Observation.failed) >= strikesToBlame
}

// linksInDoubt returns the observations of each pair of cleared ends that has never been good, or
// that has failed at least once.
func (e *evidence) linksInDoubt() (links [][]Observation) {
	for end, pairs := range e.pairs {
		if !e.cleared[end] {
			continue
		}
		seen := map[int]bool{}
		for _, o := range pairs {
			partner := o.partnerOf(end)
			alreadyHandled := partner < end || seen[partner]
			if alreadyHandled || e.good(o) || !e.cleared[partner] {
				continue
			}
			seen[partner] = true
			tries := filter(pairs, func(o Observation) bool { return o.partnerOf(end) == partner })
			if e.inDoubt(tries) {
				links = append(links, tries)
			}
		}
	}
	return links
}

// healthyUnits marks the units that have at least one cleared end, and no end in doubt.
func (e *evidence) healthyUnits() []bool {
	// A saved run that died says nothing against a host that did well in other runs.
	isRelevant := func(o Observation) bool { return !e.Recorded || o.Failure == "" }
	endInDoubt := func(end int) bool {
		if e.cleared[end] {
			return false
		}
		return e.badInPairs(end) || slices.ContainsFunc(e.pairs[end], isRelevant)
	}
	healthy := make([]bool, len(e.Units))
	for index, unit := range e.Units {
		healthy[index] = !e.badAlone(index) &&
			!slices.ContainsFunc(unit.Ends, endInDoubt) &&
			slices.ContainsFunc(unit.Ends, e.isCleared)
	}
	return healthy
}
