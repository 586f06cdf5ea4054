package tuning

import "gonum.org/v1/gonum/stat"

// rank picks the best confirmed setting at each size, and joins the sizes into ranges. It
// recommends each setting that is the best in some range.
func (s *Search) rank(finalists []Recommendation) {
	winners := map[Setting]bool{}
	var current *Range
	var ratios []float64 // for each size of the current range
	for i, size := range s.Sizes {
		best, ratio := s.bestAt(finalists, i)
		defaultName := s.defaultName(i)
		if current == nil || current.Default != defaultName || current.Best != best {
			next := Range{From: size, Default: defaultName, Best: best}
			s.outcome.Ranges = append(s.outcome.Ranges, next)
			current = &s.outcome.Ranges[len(s.outcome.Ranges)-1]
			ratios = nil
		}
		current.To = size
		ratios = append(ratios, ratio)
		if best != nil {
			current.GainPercent = 100 * (1 - stat.GeometricMean(ratios, nil))
			winners[*best] = true
		}
	}
	for _, finalist := range finalists {
		if winners[finalist.Setting] {
			s.outcome.Recommendations = append(s.outcome.Recommendations, finalist)
		}
	}
}

// bestAt returns the best confirmed setting at a size, and its time divided by the default's time.
// It returns nil and 1 if no gain is confirmed there.
func (s *Search) bestAt(finalists []Recommendation, sizeIndex int) (best *Setting, ratio float64) {
	ratio = 1
	for i, finalist := range finalists {
		effect := finalist.Sizes[sizeIndex]
		ownRatio := effect.Tuned / effect.Default
		// The finalists are in order of preference, so a later one must be clearly better.
		clearlyBetter := ownRatio < ratio*(1-s.Threshold)
		if effect.Confirmed && (best == nil || clearlyBetter) {
			best = &finalists[i].Setting
			ratio = ownRatio
		}
	}
	return best, ratio
}

// defaultName names the algorithm and protocol that NCCL chooses by itself at a size.
func (s *Search) defaultName(sizeIndex int) string {
	choice := s.defaults[sizeIndex]
	if choice == nil {
		return "unknown"
	}
	return Setting{Algorithm: choice.Algorithm, Protocol: choice.Protocol}.String()
}
