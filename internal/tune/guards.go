package tune

import (
	"fmt"
	"slices"

	"ncclbench/internal/job"
	"ncclbench/internal/measure"
	"ncclbench/internal/native"
	"ncclbench/internal/nccl"
	"ncclbench/internal/plan"
)

const (
	algorithmVariable = "NCCL_ALGO"
	protocolVariable  = "NCCL_PROTO"
)

// guards holds the values that a plugin has given to NCCL_ALGO and NCCL_PROTO, on any rank.
//
// A network plugin may set one to prevent corruption. aws-ofi-nccl sets NCCL_PROTO=simple where
// the fabric cannot keep writes in order, but only if the variable is unset. So any value that
// tune tried or printed for it, even one for a single collective, would lift the guard.
type guards map[string]string

// learnGuards is called by every rank, once the default's communicator exists.
func (b *lab) learnGuards(size int64) {
	// A plugin may not look at the fabric until an operation opens a connection.
	first := plan.Case{Series: b.series[0], Size: min(size, runInBytes)}
	b.Measure([]measure.Task{{Case: first, Groups: b.whole, Comm: b.comms[Instance{}], FixedIterations: 1}})

	settings := b.Driver.Settings()
	own := guards{algorithmVariable: settings[algorithmVariable], protocolVariable: settings[protocolVariable]}
	all := guards{}
	for _, ofRank := range job.Collect(b.Team, own) {
		for name, value := range ofRank {
			if value != "" {
				all[name] = value
			}
		}
	}
	b.guards = job.Share(b.Team, all)
	for _, name := range []string{algorithmVariable, protocolVariable} {
		if value := b.guards[name]; value != "" {
			b.Note(fmt.Sprintf("a plugin of NCCL has set %s=%s, which may protect your data. "+
				"No other value is tried or recommended", name, value))
		}
	}
}

// setUnlessGuarded sets a variable for the next communicator. An empty value unsets it.
func (b *lab) setUnlessGuarded(name, value string) {
	if b.guards[name] == "" {
		native.SetenvC(name, value)
	}
}

// settingFor returns the setting that forces an enabled pair, as far as the guards allow.
func (g guards) settingFor(e nccl.Enabled) Setting {
	switch {
	case g[algorithmVariable] != "":
		return Setting{} // a protocol is only known to be safe together with its algorithm
	case g[protocolVariable] != "":
		return Setting{Algorithm: e.Algorithm}
	}
	return Setting{Algorithm: e.Algorithm, Protocol: e.Protocol}
}

// allowed returns the settings that may be tried for a collective.
func (g guards) allowed(enabled []nccl.Enabled, collective string) (settings []Setting) {
	for _, e := range enabled {
		setting := g.settingFor(e)
		if e.Collective == collective && setting != (Setting{}) && !slices.Contains(settings, setting) {
			settings = append(settings, setting)
		}
	}
	return settings
}
