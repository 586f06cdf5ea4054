package diagnosis

import (
	"slices"

	"gonum.org/v1/gonum/stat/distuv"
)

// This file finds the ends that are good at times and bad at others.

// maxChanceOfFalseBlame is how often bad results that strike at random may get any end blamed.
const maxChanceOfFalseBlame = 0.01

// tally counts links between cleared ends, and those that had a bad result with no known cause.
// It does not count results, since a bad link's repeats say nothing new about its ends.
type tally struct{ links, bad float64 }

// judgeCleared fills in the strikes of the cleared ends.
// A bad result follows an end if the partner has had no bad result with anyone else.
func (l *laneEvidence) judgeCleared() {
	badLinks := map[int][]*link{}
	var whole tally
	byEnd := map[int]tally{}
	for _, link := range l.links {
		if !l.isCleared(link.ends[0]) || !l.isCleared(link.ends[1]) {
			continue
		}
		unexplained := l.unexplained(link)
		own := tally{links: 1}
		if slices.ContainsFunc(unexplained, l.beyondNoise) {
			own.bad = 1
		}
		whole = whole.plus(own)
		for _, end := range link.ends {
			byEnd[end] = byEnd[end].plus(own)
			if unexplained != nil {
				badLinks[end] = append(badLinks[end], link)
			}
		}
	}
	for end, links := range badLinks {
		own := &l.ends[end]
		for _, link := range links {
			if len(badLinks[link.partnerOf(end)]) == 1 {
				own.strikes = append(own.strikes, l.unexplained(link)...)
			}
		}
		chance := byEnd[end].chanceWithin(whole) * float64(len(l.members))
		own.confirmedBad = l.strikesConfirm(end) && chance <= maxChanceOfFalseBlame
	}
}

// strikesConfirm reports whether a cleared end was bad with several partners, and stayed bad.
func (l *laneEvidence) strikesConfirm(end int) bool {
	strikes := l.ends[end].strikes
	isProof := func(o Observation) bool { return l.proof(o, false) > 0 }
	retested := slices.ContainsFunc(strikes, isProof)
	// A GPU may be good on one kind of path, and always bad on another.
	repeated := len(strikes) >= strikesToBlame*triesToConfirm
	// Among an end's many good results, noise alone puts a few just below the threshold.
	serious := filter(strikes, l.beyondNoise)
	// Two slow results may be two disturbances. A live scan can afford to wait for a third.
	enough := l.Recorded || len(serious) >= triesToConfirm ||
		count(serious, Observation.failed) >= strikesToBlame
	return partnerCount(end, serious) >= strikesToBlame && enough && (retested || repeated)
}

func (t tally) plus(other tally) tally {
	return tally{links: t.links + other.links, bad: t.bad + other.bad}
}

// chanceWithin returns the chance that an end has this many bad links, if it is no worse than
// the rest of the whole lane. On a fabric that other jobs use, any pair is slow now and then.
func (t tally) chanceWithin(whole tally) float64 {
	if whole.bad == t.bad {
		return 0
	}
	// The rest of the lane may have been lucky, so it is given one more bad link.
	rate := (whole.bad - t.bad + 1) / (whole.links - t.links + 1)
	return distuv.Binomial{N: t.links, P: rate}.Survival(t.bad - 1)
}
