// Package probes judges the measurements that a smoke test makes of single devices and links.
package probes

import (
	"fmt"
	"slices"
	"strings"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/units"
	"ncclbench/internal/result"
)

const (
	// farBelow is the part of its like under which a probe fails. Pairs that share a PCIe switch can honestly reach half.
	farBelow = 0.45
	// deviceFarBelow is the same for a device's own memory, which nothing else uses.
	deviceFarBelow = 0.7
	shownProbes    = 5

	betweenHosts = "Link between hosts"
)

type slowProbe struct {
	result.Probe
	like float64
}

// kindOf names the class of probes that should be equally fast.
func kindOf(run *result.Run, probe result.Probe) string {
	first := run.Ranks[probe.Ranks[0]]
	switch {
	case len(probe.Ranks) == 1 && first.GPU != nil:
		return "Copy within " + first.GPU.Name
	case len(probe.Ranks) == 1:
		return "Copy within host memory"
	case first.Node != run.Ranks[probe.Ranks[1]].Node:
		return betweenHosts
	case first.GPU != nil && first.GPU.UUID == run.Ranks[probe.Ranks[1]].GPU.UUID:
		return "Exchange within one GPU"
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

// slowProbes holds each probe against the lower median of the others of its kind, so that
// a few links that are faster by design do not condemn the rest. Between hosts, and among three, it takes the upper quartile.
func slowProbes(run *result.Run) (slow []slowProbe) {
	_, speeds := ByKind(run)
	for _, probe := range run.Probes {
		sorted := speeds[kindOf(run, probe)]
		limit := farBelow
		if gpu := run.Ranks[probe.Ranks[0]].GPU; len(probe.Ranks) == 1 && gpu != nil && !run.SharedGPU {
			limit = deviceFarBelow
		}
		// A slow probe lies below the middle, where leaving it out moves the lower median here.
		like := sorted[len(sorted)/2]
		if len(sorted) <= 3 || kindOf(run, probe) == betweenHosts {
			like = sorted[len(sorted)*3/4] // among three, one bad end spoils most of the links
		}
		if probe.GBs < limit*like {
			slow = append(slow, slowProbe{probe, like})
		}
	}
	return slow
}

// AnySlow reports whether a probe is far below the others of its kind.
func AnySlow(run *result.Run) bool { return len(slowProbes(run)) > 0 }

func where(run *result.Run, probe result.Probe) string {
	text := units.Where(probe.Ranks, func(rank int) string { return run.Ranks[rank].Host })
	var gpus []string
	for _, rank := range probe.Ranks {
		if gpu := run.Ranks[rank].GPU; gpu != nil {
			gpus = append(gpus, fmt.Sprintf("GPU %d at %s", gpu.Index, gpu.PCI))
		}
	}
	if gpus != nil {
		text += " (" + units.List(gpus, 2) + ")"
	}
	return text
}

// Judge returns a bad verdict if a probe is wrong or far below its like.
func Judge(run *result.Run) error {
	var faults []string
	for _, probe := range run.Probes {
		if probe.Fault != nil {
			faults = append(faults, fmt.Sprintf("wrong data on %s: %s", where(run, probe), probe.Fault))
		}
	}
	sawWrongData := faults != nil
	for _, slow := range slowProbes(run) {
		faults = append(faults, fmt.Sprintf("%s is far below its like: %s reached %s GB/s, against %s",
			kindOf(run, slow.Probe), where(run, slow.Probe), units.Number(slow.GBs), units.Number(slow.like)))
	}
	var advice string
	if len(faults) > shownProbes {
		advice = "; ncclbench diagnose can name the cause"
	}
	if faults == nil {
		return nil
	}
	return &exit.Error{Code: exit.BadVerdict, Message: strings.Join(units.Shorten(faults, shownProbes), "\n") + advice, WrongData: sawWrongData}
}
