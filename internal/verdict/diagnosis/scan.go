package diagnosis

import "ncclbench/internal/plan/group"

// Unless all pairs are screened, the number of rounds does not depend on the size of the fleet.
const (
	screenRounds = 3
	retestRounds = 6
)

// Scan examines a fleet, and returns all that it observed. It calls measure once for each round.
func Scan(fleet *Fleet, options Options, measure func(Round) []Observation) []Observation {
	var observed []Observation
	e := newEvidence(fleet, options, nil)
	// repeat measures rounds until choose returns no sets, or maxRounds is reached. It updates
	// the evidence after each round, because the next choice depends on it.
	repeat := func(stage Stage, maxRounds int, choose func(round int) [][]int) {
		for round := range maxRounds {
			sets := choose(round)
			if len(sets) == 0 {
				return
			}
			observed = append(observed, measure(Round{Stage: stage, Sets: sets})...)
			e = newEvidence(fleet, options, observed)
		}
	}

	repeat(Alone, triesToConfirm, func(int) [][]int { return e.aloneSets() })

	lanes := e.endsByLane(func(end int) bool { return !e.badAlone(e.Ends[end].Unit) })
	for round := 0; ; round++ {
		sets := screenSets(lanes, round, options.AllPairs)
		if len(sets) == 0 {
			break
		}
		observed = append(observed, measure(Round{Stage: Screen, Sets: sets})...)
	}
	e = newEvidence(fleet, options, observed)

	repeat(Retest, retestRounds, func(round int) [][]int { return e.retestSets(lanes, round) })
	repeat(Together, triesToConfirm, func(int) [][]int { return e.togetherSets() })
	return observed
}

// endsByLane returns, for each lane, the ends that keep accepts.
func (e *evidence) endsByLane(keep func(end int) bool) [][]int {
	lanes := make([][]int, len(e.Lanes))
	for i, lane := range e.Lanes {
		lanes[i] = filter(lane.Ends, keep)
	}
	return lanes
}

// aloneSets returns a set for each unit that is not confirmed bad, as long as any is in doubt.
// The good units are repeated too, so that the conditions stay the same.
func (e *evidence) aloneSets() (sets [][]int) {
	anyInDoubt := false
	for unit, tries := range e.alone {
		if !e.badAlone(unit) {
			sets = append(sets, e.Units[unit].Ends)
			anyInDoubt = anyInDoubt || e.inDoubt(tries)
		}
	}
	if !anyInDoubt {
		return nil
	}
	return sets
}

// screenSets returns the pairs of one screening round. The rounds are spread evenly over a
// round-robin tournament. So each round has both near and distant pairs, and no pair comes twice
// unless the lane is tiny. With an odd number of ends, a different end sits out each time.
func screenSets(lanes [][]int, round int, allPairs bool) (sets [][]int) {
	for _, ends := range lanes {
		rounds := group.Rounds(len(ends))
		switch {
		case allPairs && rounds >= screenRounds && round < rounds:
			sets = append(sets, group.Pairs(ends, round)...)
		case rounds > 0 && round < screenRounds:
			sets = append(sets, group.Pairs(ends, round*rounds/screenRounds)...)
		}
	}
	return sets
}

// retestSets gives each undecided end a cleared partner, and repeats each link that is in doubt.
func (e *evidence) retestSets(lanes [][]int, round int) (sets [][]int) {
	busy := make([]bool, len(e.Ends))
	addPair := func(a, b int) {
		sets = append(sets, []int{min(a, b), max(a, b)})
		busy[a] = true
		busy[b] = true
	}
	for _, ends := range lanes {
		partners := filter(ends, e.isCleared)
		undecided := filter(ends, func(end int) bool {
			return !e.cleared[end] && !e.badInPairs(end)
		})
		for i := range min(len(undecided), len(partners)) {
			addPair(undecided[i], partners[(i+round)%len(partners)])
		}
	}
	for _, tries := range e.linksInDoubt() {
		a, b := tries[0].Ends[0], tries[0].Ends[1]
		if len(tries) < triesToConfirm && !busy[a] && !busy[b] {
			addPair(a, b)
		}
	}
	return sets
}

// togetherSets returns one set for each lane, with all its ends on healthy units. It skips a lane
// that has already had a good result together.
func (e *evidence) togetherSets() (sets [][]int) {
	healthy := e.healthyUnits()
	for lane, ends := range e.endsByLane(func(end int) bool { return healthy[e.Ends[end].Unit] }) {
		if len(ends) >= minToCompare && !e.anyGood(e.together[lane]) {
			sets = append(sets, ends)
		}
	}
	return sets
}
