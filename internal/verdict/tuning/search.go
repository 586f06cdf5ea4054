package tuning

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"ncclbench/internal/result"
)

const (
	// A setting is a clear loser once it is loserRatio times slower, and not catching up, at sizes where
	// the default takes bandwidthBound times its least time.
	loserRatio     = 1.5
	catchingUp     = 0.95
	bandwidthBound = 4

	// channelSeeds is how many winners, besides the default, are tried with each channel count.
	channelSeeds = 1
	maxLeaders   = 3

	// screened is the number of the instances that the screening uses.
	screened = 0
)

// Search tunes one series.
type Search struct {
	Series result.Series
	Sizes  []int64
	// Pairs are the algorithms and protocols that NCCL has enabled, and Channels the counts to try.
	Pairs     []Setting
	Channels  []int
	Threshold float64
	Lab       Lab

	outcome Outcome
	// gains holds each setting's screened gain at each size, as a logarithm, and defaults NCCL's own choices.
	gains    map[Setting][]float64
	defaults []*result.Choice
	broken   map[Setting]string
}

// Run returns what was found. It is an error if the default itself is wrong or fails.
func (s *Search) Run() (Outcome, error) {
	s.outcome = Outcome{Series: s.Series, Recommendations: []Recommendation{}}
	s.gains, s.broken, s.defaults = map[Setting][]float64{}, map[Setting]string{}, make([]*result.Choice, len(s.Sizes))
	s.screen(s.Pairs)
	var withChannels []Setting
	for _, seed := range append([]Setting{{}}, s.leaders(channelSeeds)...) {
		for _, seed.Channels = range s.Channels {
			withChannels = append(withChannels, seed)
		}
	}
	s.screen(withChannels)
	s.rank(s.confirm(simplestFirst(s.leaders(maxLeaders))))
	if fault := s.broken[Setting{}]; fault != "" {
		return s.outcome, errors.New(fault)
	}
	return s.outcome, nil
}

// compare times settings beside the default at one size. It leaves out those that are, or turn out, broken.
func (s *Search) compare(settings []Setting, instance int, size int64) (base Reading, readings map[Setting]Reading) {
	var trials []Trial
	for _, setting := range append([]Setting{{}}, settings...) {
		if s.broken[setting] == "" && s.broken[Setting{}] == "" {
			trials = append(trials, Trial{Instance{setting, instance}, size})
		}
	}
	readings = map[Setting]Reading{}
	if len(trials) == 0 {
		return base, readings
	}
	for i, reading := range s.Lab(trials) {
		if setting := trials[i].Setting; reading.Fault != "" {
			s.broken[setting] = reading.Fault
			s.outcome.Rejected = append(s.outcome.Rejected, fmt.Sprintf("%s: %s", setting, reading.Fault))
		} else if i == 0 {
			base = reading
		} else if base.Micros > 0 {
			readings[setting] = reading
		}
	}
	return base, readings
}

// screen goes up the sizes, dropping clear losers before they get to the dear ones.
func (s *Search) screen(settings []Setting) {
	s.outcome.Tried = append(s.outcome.Tried, settings...)
	live, previous, least := slices.Clone(settings), map[Setting]float64{}, math.Inf(1)
	for _, setting := range settings {
		s.gains[setting] = make([]float64, len(s.Sizes))
	}
	for i, size := range s.Sizes {
		if len(live) == 0 && s.defaults[i] != nil {
			continue
		}
		base, readings := s.compare(live, screened, size)
		s.defaults[i], least = base.Choice, min(least, base.Micros)
		live = slices.DeleteFunc(live, func(setting Setting) bool {
			reading, works := readings[setting]
			ratio, before := reading.Micros/base.Micros, previous[setting]
			// Two communicators differ a little even when they do the same, which no setting could reproduce.
			if same := reading.Choice != nil && base.Choice != nil && *reading.Choice == *base.Choice; works && !same {
				s.gains[setting][i] = -math.Log(ratio)
			}
			previous[setting] = ratio
			return !works || min(ratio, before) > loserRatio && ratio > catchingUp*before && base.Micros > bandwidthBound*least
		})
	}
}

func (s *Search) worthwhile() float64 { return -math.Log(1 - s.Threshold) }

// leaders returns the settings that gain most over the sizes where they are best, the simpler first among equals.
func (s *Search) leaders(most int) []Setting {
	score := map[Setting]float64{}
	for i := range s.Sizes {
		var best Setting
		gain := s.worthwhile()
		for _, setting := range s.outcome.Tried {
			if own := s.gains[setting][i]; own > gain && s.broken[setting] == "" {
				// One that comes later must be clearly better, or noise would split a win among equals.
				best, gain = setting, own+s.worthwhile()/2
			}
		}
		if best != (Setting{}) {
			score[best] += s.gains[best][i]
		}
	}
	leaders := slices.SortedFunc(maps.Keys(score), func(a, b Setting) int {
		return cmp.Or(cmp.Compare(score[b], score[a]), cmp.Compare(a.String(), b.String()))
	})
	return leaders[:min(most, len(leaders))]
}

// simplestFirst puts the settings without a channel count first, each leader's own among them.
func simplestFirst(leaders []Setting) (finalists []Setting) {
	for _, leader := range leaders {
		if leader = leader.anyChannels(); leader.Algorithm != "" && !slices.Contains(finalists, leader) {
			finalists = append(finalists, leader)
		}
	}
	return append(finalists, slices.DeleteFunc(leaders, func(s Setting) bool { return s.Channels == 0 })...)
}
