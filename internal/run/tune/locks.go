package tune

import (
	"cmp"
	"slices"

	"ncclbench/internal/backend"
	"ncclbench/internal/base/units"
	"ncclbench/internal/job"
	"ncclbench/internal/measure"
	"ncclbench/internal/plan"
	"ncclbench/internal/verdict/tuning"
)

// firstCallBytes is the most that the call carries which lets a plugin look at the fabric.
const firstCallBytes = 16 * units.MiB

// learnLocks finds the choices that a plugin has fixed, on any rank.
// It is called by every rank, once the default's communicator exists.
//
// A network plugin may fix a choice to prevent corruption. aws-ofi-nccl sets NCCL_PROTO=simple where
// the fabric cannot keep writes in order, but only if the variable is unset. So any value that tune
// tried or printed for that variable, even one for a single collective, would remove the protection.
func (l *lab) learnLocks(size int64) {
	// A plugin may not look at the fabric until an operation opens a connection.
	first := plan.Case{Series: l.series[0], Size: min(size, firstCallBytes)}
	l.bench.Measure([]measure.Task{{Case: first, Groups: l.whole, Comm: l.comms[tuning.Instance{}], FixedIterations: 1}})

	var all backend.Locks
	for _, ofRank := range job.Collect(l.team, l.bench.Tuner.Locks()) {
		all.Algorithm = cmp.Or(all.Algorithm, ofRank.Algorithm)
		all.Protocol = cmp.Or(all.Protocol, ofRank.Protocol)
		all.Channels = cmp.Or(all.Channels, ofRank.Channels)
	}
	l.locks = job.Share(l.team, all)
	for _, lock := range []string{l.locks.Algorithm, l.locks.Protocol} {
		if lock != "" {
			l.bench.Recorder.Note("a plugin of NCCL has set " + lock + ", which may protect your data. " +
				"No other value is tried or recommended")
		}
	}
	if l.locks.Channels != "" {
		l.bench.Recorder.Note(l.locks.Channels + " is set and overrides any channel count, so none is tried")
	}
}

// settingFor returns the setting that forces an enabled way, as far as the locks allow.
func (l *lab) settingFor(way backend.Way) tuning.Setting {
	switch {
	case l.locks.Algorithm != "":
		return tuning.Setting{} // a protocol is only known to be safe together with its algorithm
	case l.locks.Protocol != "":
		return tuning.Setting{Algorithm: way.Algorithm}
	}
	return tuning.Setting{Algorithm: way.Algorithm, Protocol: way.Protocol}
}

// settingsToTry returns the algorithms and protocols that may be tried for a collective.
func (l *lab) settingsToTry(collective string) (settings []tuning.Setting) {
	for _, way := range l.enabled {
		setting := l.settingFor(way)
		if way.Collective == collective && setting != (tuning.Setting{}) && !slices.Contains(settings, setting) {
			settings = append(settings, setting)
		}
	}
	return settings
}

// channelsToTry returns the channel counts that may be tried.
func (l *lab) channelsToTry() (counts []int) {
	for _, count := range []int{4, 8, 16, 32} {
		if l.locks.Channels == "" && (l.channelLimit == 0 || count < l.channelLimit) {
			counts = append(counts, count)
		}
	}
	return counts
}
