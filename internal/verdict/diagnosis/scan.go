package diagnosis

import (
	"slices"

	"ncclbench/internal/plan/group"
)

// The number of rounds does not depend on the size of the fleet.
const (
	screenRounds = 3
	retestRounds = 6
)

// Scan examines a fleet through measure, and returns all that it observed.
func Scan(fleet *Fleet, options Options, measure func(Round) []Observation) (observed []Observation) {
	e := weigh(fleet, options, nil)
	run := func(stage Stage, sets [][]int) bool {
		if len(sets) > 0 {
			observed = append(observed, measure(Round{stage, sets})...)
		}
		return len(sets) > 0
	}
	repeat := func(stage Stage, most int, choose func(round int) [][]int) {
		for round := 0; round < most && run(stage, choose(round)); round++ {
			e = weigh(fleet, options, observed)
		}
	}

	repeat(Alone, triesToConfirm, func(int) [][]int { return e.aloneSets() })
	lanes := e.lanesOf(func(end int) bool { return !e.badAlone(e.Ends[end].Unit) })
	for round := 0; run(Screen, screenSets(lanes, round, options.AllPairs)); {
		round++
	}
	e = weigh(fleet, options, observed)
	repeat(Retest, retestRounds, func(round int) [][]int { return e.retestSets(lanes, round) })
	repeat(Together, triesToConfirm, func(int) [][]int { return e.togetherSets() })
	return observed
}

func (e *evidence) lanesOf(keep func(end int) bool) [][]int {
	lanes := make([][]int, len(e.Lanes))
	for i, lane := range e.Lanes {
		lanes[i] = slices.DeleteFunc(slices.Clone(lane.Ends), func(end int) bool { return !keep(end) })
	}
	return lanes
}

// aloneSets has every unit work alone, for as long as any is in doubt. All are repeated, so that the conditions stay the same.
func (e *evidence) aloneSets() (sets [][]int) {
	doubt := false
	for unit, tries := range e.alone {
		if !e.badAlone(unit) {
			sets = append(sets, e.Units[unit].Ends)
			doubt = doubt || !slices.ContainsFunc(tries, e.good) || count(tries, Observation.sound) < len(tries)
		}
	}
	if !doubt {
		return nil
	}
	return sets
}

// screenSets takes rounds from all over a tournament. Each holds near and distant
// pairs, no pair comes twice unless the lane is tiny, and another end sits out each time.
func screenSets(lanes [][]int, round int, allPairs bool) (sets [][]int) {
	for _, ends := range lanes {
		switch rounds := group.Rounds(len(ends)); {
		case allPairs && rounds >= screenRounds && round < rounds:
			sets = append(sets, group.Pairs(ends, round)...)
		case rounds > 0 && round < screenRounds:
			sets = append(sets, group.Pairs(ends, round*rounds/screenRounds)...)
		}
	}
	return sets
}

// retestSets gives each end in doubt a cleared partner, and repeats each doubtful link.
func (e *evidence) retestSets(lanes [][]int, round int) (sets [][]int) {
	busy := make([]bool, len(e.Ends))
	pair := func(a, b int) {
		sets, busy[a], busy[b] = append(sets, []int{min(a, b), max(a, b)}), true, true
	}
	for _, ends := range lanes {
		partners := slices.DeleteFunc(slices.Clone(ends), func(end int) bool { return !e.cleared[end] })
		doubted := slices.DeleteFunc(slices.Clone(ends), func(end int) bool { return e.cleared[end] || e.guilty(end) })
		for i, end := range doubted[:min(len(doubted), len(partners))] {
			pair(end, partners[(i+round)%len(partners)])
		}
	}
	for _, tries := range e.doubtfulLinks() {
		if a, b := tries[0].Ends[0], tries[0].Ends[1]; len(tries) < triesToConfirm && !busy[a] && !busy[b] {
			pair(a, b)
		}
	}
	return sets
}

// togetherSets joins each lane's ends on healthy units, until that has once gone well.
func (e *evidence) togetherSets() (sets [][]int) {
	healthy := e.healthyUnits()
	for lane, ends := range e.lanesOf(func(end int) bool { return healthy[e.Ends[end].Unit] }) {
		if len(ends) >= minToCompare && !slices.ContainsFunc(e.together[lane], e.good) {
			sets = append(sets, ends)
		}
	}
	return sets
}

// healthyUnits marks the units that are cleared somewhere and in doubt nowhere.
func (e *evidence) healthyUnits() []bool {
	healthy := make([]bool, len(e.Units))
	for index, unit := range e.Units {
		doubted := func(end int) bool {
			// Among saved runs, one that died says nothing against a host that did well in others.
			return e.guilty(end) || !e.cleared[end] && count(e.pairs[end], func(o Observation) bool { return !e.Recorded || o.Failure == "" }) > 0
		}
		healthy[index] = !e.badAlone(index) && !slices.ContainsFunc(unit.Ends, doubted) &&
			slices.ContainsFunc(unit.Ends, func(end int) bool { return e.cleared[end] })
	}
	return healthy
}
