package tuning

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"ncclbench/internal/base/stats"
	"ncclbench/internal/base/units"
)

// A gain must show on each of freshInstances new pairs of communicators, which are read
// roundsEach times, and over all of them stand minScore standard errors above zero.
const (
	freshInstances = 3
	roundsEach     = 4
	minScore       = 4
)

const runInBytes = 16 * units.MiB

// freshTimes are a setting's times at one size, and the default's that were taken beside them.
type freshTimes struct{ base, tuned []float64 }

// confirm says of each finalist that still works what it gains or costs at each size.
func (s *Search) confirm(finalists []Setting) (confirmed []Recommendation) {
	times := s.measureAfresh(finalists)
	for _, setting := range finalists {
		if s.broken[setting] != "" || s.broken[Setting{}] != "" {
			continue
		}
		r := Recommendation{Setting: setting, Environment: setting.Environment(s.Series.Collective)}
		for i, own := range times[setting] {
			holds := beats(own.tuned, own.base, s.worthwhile())
			// A channel count affects every collective, so it must prove itself against leaving it out.
			if simpler := setting.anyChannels(); simpler != setting && times[simpler] != nil {
				holds = holds && beats(own.tuned, times[simpler][i].tuned, 0)
			}
			r.Sizes = append(r.Sizes, Effect{
				Bytes: s.Sizes[i], Default: stats.Median(own.base), Tuned: stats.Median(own.tuned), Confirmed: holds,
			})
		}
		confirmed = append(confirmed, r)
	}
	return confirmed
}

// measureAfresh reads the finalists many times where they seemed to gain, and once elsewhere to learn their cost.
func (s *Search) measureAfresh(finalists []Setting) map[Setting][]freshTimes {
	times := map[Setting][]freshTimes{}
	for _, setting := range finalists {
		times[setting] = make([]freshTimes, len(s.Sizes))
	}
	read := func(instance, rounds int, hopeful bool) {
		for i, size := range s.Sizes {
			settings := slices.DeleteFunc(slices.Clone(finalists), func(setting Setting) bool {
				return hopeful != slices.ContainsFunc(finalists, func(other Setting) bool {
					return (other == setting || other.anyChannels() == setting) && s.gains[other][i] >= s.worthwhile()/2
				})
			})
			for round := 0; round < rounds && len(settings) > 0; round++ {
				base, readings := s.compare(settings, instance, size)
				for setting, reading := range readings {
					own := &times[setting][i]
					own.base, own.tuned = append(own.base, base.Micros), append(own.tuned, reading.Micros)
				}
			}
		}
	}
	read(screened, 1, false)
	for instance := range freshInstances {
		s.runIn(finalists, screened+1+instance)
		read(screened+1+instance, roundsEach, true)
	}
	return times
}

// runIn has new communicators carry a large message, as those of a real job have. Until then, sockets are slower at some small sizes.
func (s *Search) runIn(finalists []Setting, instance int) {
	if len(finalists) > 0 {
		above, _ := slices.BinarySearch(s.Sizes, runInBytes+1)
		s.compare(finalists, instance, s.Sizes[max(0, above-1)])
	}
}

// beats reports whether times are reliably below a rival's that were taken beside them.
// least is the smallest gain that counts, as a logarithm.
func beats(times, rival []float64, least float64) bool {
	if min(len(times), len(rival)) < freshInstances*roundsEach {
		return false
	}
	gains := make([]float64, len(times))
	for i := range gains {
		gains[i] = math.Log(rival[i] / times[i])
	}
	for ofOneInstance := range slices.Chunk(gains, roundsEach) {
		if stat.Mean(ofOneInstance, nil) < least*2/3 {
			return false
		}
	}
	mean, deviation := stat.MeanStdDev(gains, nil)
	// A few stalls of the rival would carry the mean alone.
	return min(mean, stats.Median(gains)) >= least && mean > minScore*stat.StdErr(deviation, float64(len(gains)))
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
