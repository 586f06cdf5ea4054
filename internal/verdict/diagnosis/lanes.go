package diagnosis

import "slices"

// This file combines the passes that the lanes ask for into rounds for the whole job.

// planForAllLanes returns the rounds of a step's next pass.
func (s *scanner) planForAllLanes(next step) pass {
	if s.ByGPU {
		return s.sideBySide(next.plan)
	}
	return s.onAllRails(next)
}

func withoutEmptyRounds(rounds pass) pass {
	return filter(rounds, func(sets [][]int) bool { return len(sets) > 0 })
}

// sideBySide runs each lane's rounds at the same time as those of the other lanes.
func (s *scanner) sideBySide(plan func(*laneEvidence) pass) (merged pass) {
	for _, lane := range s.lanes {
		rounds := withoutEmptyRounds(plan(lane))
		if s.ByGPU && len(rounds) > 0 && !lane.allOnNVLink() {
			// Pairs of GPUs that share a PCIe switch or a socket slow each other down by design.
			rounds = slices.Collect(slices.Chunk(slices.Concat(rounds...), 1))
		}
		for round, sets := range rounds {
			if round == len(merged) {
				merged = append(merged, nil)
			}
			merged[round] = append(merged[round], sets...)
		}
	}
	return merged
}

// onAllRails runs each pair of hosts on all their rails, even if only one rail asks for it.
// Rails may share a NIC or a PCIe switch. A rail that ran by itself would then be faster than
// in any other round, and make all other results look slow.
//
// A pair whose hosts are already busy in its round waits for the next pass.
func (s *scanner) onAllRails(next step) (merged pass) {
	var busyByRound []map[int]bool
	for _, lane := range s.lanes {
		rounds := withoutEmptyRounds(next.plan(lane))
		needsQuiet := len(rounds) > 0 && (next.lone || lane.loadMatters())
		if needsQuiet && merged != nil {
			continue
		}
		for round, sets := range rounds {
			if round == len(merged) {
				merged = append(merged, nil)
				busyByRound = append(busyByRound, map[int]bool{})
			}
			busy := busyByRound[round]
			for _, pair := range sets {
				a, b := s.Ends[pair[0]].Unit, s.Ends[pair[1]].Unit
				if !busy[a] && !busy[b] {
					busy[a], busy[b] = true, true
					merged[round] = append(merged[round], s.railPairs(a, b)...)
				}
			}
		}
		if needsQuiet {
			break
		}
	}
	return merged
}

// railPairs pairs the ends of two hosts, on each rail that both have.
func (f *Fleet) railPairs(a, b int) (pairs [][]int) {
	endsA, endsB := f.Units[a].Ends, f.Units[b].Ends
	for rail := range min(len(endsA), len(endsB)) {
		pairs = append(pairs, pairOf(endsA[rail], endsB[rail]))
	}
	return pairs
}
