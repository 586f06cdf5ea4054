package soak

import (
	"slices"
	"time"
)

// unsteadyRatio is the ratio of the slowest to the fastest of the last cycles, from which their
// times count as unsteady. Times that are precise to the usual ±2% stay below it.
const unsteadyRatio = 1.05

// AddCPUWait records how long the ranks waited for a processor in the current cycle. wait is the
// shortest wait of any rank. Call it only if the processors do the work that is measured.
func (l *Log) AddCPUWait(wait time.Duration) {
	if l.Retesting() {
		l.retestCPUWait += wait
	}
}

// starvationExplains reports whether a lack of processors can explain a slowdown by ratio.
// Ranks that compete with other programs get unsteady times, which say nothing about the links.
func (l *Log) starvationExplains(ratio float64, elapsed time.Duration) bool {
	var scatter geometricMean
	for _, c := range l.cases {
		if c.first.Moved() {
			scatter.add(slices.Max(c.latest) / slices.Min(c.latest))
		}
	}
	running := max(0, 1-l.retestCPUWait.Seconds()/(elapsed-l.retestStart).Seconds())
	// A transfer makes progress only while both the sender and the receiver run.
	bothRunning := running * running
	return scatter.value() >= unsteadyRatio && ratio*bothRunning < failingRatio
}
