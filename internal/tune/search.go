package tune

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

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
	// A gain must stand minScore standard errors above zero, over confirmRounds pairs of fresh readings.
	confirmRounds = 10
	minScore      = 4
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
func (s *Search) compare(settings []Setting, size int64) (base Reading, readings map[Setting]Reading) {
	var trials []Trial
	for _, setting := range append([]Setting{{}}, settings...) {
		if s.broken[setting] == "" && s.broken[Setting{}] == "" {
			trials = append(trials, Trial{setting, size})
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
		base, readings := s.compare(live, size)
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

// simplestFirst puts the settings without a channel count first, each leader's own among
// them. A count affects every collective, so it must prove itself against leaving it out.
func simplestFirst(leaders []Setting) (finalists []Setting) {
	for _, leader := range leaders {
		if leader.Channels = 0; leader.Algorithm != "" && !slices.Contains(finalists, leader) {
			finalists = append(finalists, leader)
		}
	}
	return append(finalists, slices.DeleteFunc(leaders, func(s Setting) bool { return s.Channels == 0 })...)
}

// confirm measures the finalists afresh: many times where they seemed to gain, and once elsewhere to learn their cost.
func (s *Search) confirm(finalists []Setting) (confirmed []Recommendation) {
	effects := map[Setting][]Effect{}
	for i, size := range s.Sizes {
		bases, times := map[Setting][]float64{}, map[Setting][]float64{}
		hopeful := slices.DeleteFunc(slices.Clone(finalists), func(setting Setting) bool { return s.gains[setting][i] < s.worthwhile()/2 })
		for round, settings := 0, finalists; round < confirmRounds && len(settings) > 0; round, settings = round+1, hopeful {
			base, readings := s.compare(settings, size)
			for setting, reading := range readings {
				bases[setting], times[setting] = append(bases[setting], base.Micros), append(times[setting], reading.Micros)
			}
		}
		for setting := range times {
			effects[setting] = append(effects[setting], s.effect(size, bases[setting], times[setting]))
		}
	}
	for _, setting := range finalists {
		if s.broken[setting] == "" && s.broken[Setting{}] == "" {
			confirmed = append(confirmed, Recommendation{setting, setting.Environment(s.Series.Collective), effects[setting]})
		}
	}
	return confirmed
}

func (s *Search) effect(size int64, bases, times []float64) Effect {
	gains := make([]float64, len(times))
	for i := range gains {
		gains[i] = math.Log(bases[i] / times[i])
	}
	mean, deviation := stat.MeanStdDev(gains, nil)
	return Effect{
		Bytes: size, Default: stat.GeometricMean(bases, nil), Tuned: stat.GeometricMean(times, nil),
		Confirmed: len(gains) == confirmRounds && mean >= s.worthwhile() && mean >= minScore*stat.StdErr(deviation, confirmRounds),
	}
}

// rank picks each size's best confirmed setting, joins the sizes into ranges, and recommends the settings that won one.
func (s *Search) rank(finalists []Recommendation) {
	won := map[Setting]bool{}
	var ratios []float64
	for i, size := range s.Sizes {
		next := Range{From: size, To: size, Default: "unknown"}
		if choice := s.defaults[i]; choice != nil {
			next.Default = Setting{Algorithm: choice.Algorithm, Protocol: choice.Protocol}.String()
		}
		ratio := 1.0
		for f, finalist := range finalists {
			// The finalists are in order of preference, and a later one must be clearly better.
			if e := finalist.Sizes[i]; e.Confirmed && (next.Best == nil || e.Tuned/e.Default < ratio*(1-s.Threshold)) {
				next.Best, ratio = &finalists[f].Setting, e.Tuned/e.Default
			}
		}
		if ranges, last := s.outcome.Ranges, len(s.outcome.Ranges)-1; last < 0 || ranges[last].Default != next.Default || ranges[last].Best != next.Best {
			s.outcome.Ranges, ratios = append(s.outcome.Ranges, next), nil
		}
		ratios = append(ratios, ratio)
		current := &s.outcome.Ranges[len(s.outcome.Ranges)-1]
		if current.To = size; next.Best != nil {
			current.GainPercent, won[*next.Best] = 100*(1-stat.GeometricMean(ratios, nil)), true
		}
	}
	for _, finalist := range finalists {
		if won[finalist.Setting] {
			s.outcome.Recommendations = append(s.outcome.Recommendations, finalist)
		}
	}
}
