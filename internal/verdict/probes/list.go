package probes

import (
	"cmp"
	"slices"

	"ncclbench/internal/result"
)

// Best keeps one probe for each device and link. It has the best speed, and the first wrong data.
type Best struct {
	probes []result.Probe
	// places finds a probe in the list by its first and its last rank.
	places map[[2]int]int
}

// Add adds the probes of one round.
func (b *Best) Add(measured []result.Probe) {
	if b.places == nil {
		b.places = map[[2]int]int{}
	}
	for _, probe := range measured {
		ranks := [2]int{probe.Ranks[0], probe.Ranks[len(probe.Ranks)-1]}
		place, known := b.places[ranks]
		if !known {
			b.places[ranks] = len(b.probes)
			b.probes = append(b.probes, probe)
			continue
		}
		kept := &b.probes[place]
		kept.GBs = max(kept.GBs, probe.GBs)
		kept.Fault = cmp.Or(kept.Fault, probe.Fault)
	}
}

// List returns a copy of the probes, in the order in which they were first measured.
func (b *Best) List() []result.Probe { return slices.Clone(b.probes) }

// kindOf returns the name under which a probe is listed.
func kindOf(run *result.Run, probe result.Probe) string {
	first := run.Ranks[probe.Ranks[0]]
	last := run.Ranks[probe.Ranks[len(probe.Ranks)-1]]
	switch {
	case len(probe.Ranks) == 1 && first.GPU != nil:
		return "Copy within " + first.GPU.Name
	case len(probe.Ranks) == 1:
		return "Copy within host memory"
	case first.Node != last.Node:
		return "Link between hosts"
	case first.GPU != nil && first.GPU.UUID == last.GPU.UUID:
		return "Transfer within one GPU"
	case first.Paths != nil:
		return "Link over " + string(first.Paths[last.LocalRank])
	}
	return "Link within a host"
}

// ByKind returns the kinds in their order of appearance, and each kind's bandwidths, sorted.
func ByKind(run *result.Run) (kinds []string, speeds map[string][]float64) {
	speeds = map[string][]float64{}
	for _, probe := range run.Probes {
		kind := kindOf(run, probe)
		if speeds[kind] == nil {
			kinds = append(kinds, kind)
		}
		speeds[kind] = append(speeds[kind], probe.GBs)
	}
	for _, kind := range kinds {
		slices.Sort(speeds[kind])
	}
	return kinds, speeds
}
