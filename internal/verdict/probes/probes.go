// Package probes finds the bad GPUs and links in a smoke test.
//
// A probe is one bandwidth measurement: a copy within one device, or an exchange between two
// ranks. Probes of the same kind, such as all links between hosts, should be about equally fast.
// So each probe is compared with the others of its kind, and no table of expected speeds is
// needed. A probe fails if it is much slower than the others, or if its data is wrong.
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
	// minFraction is the fraction of the typical bandwidth that a probe must reach. It is low
	// because healthy pairs that share a PCIe switch may reach only half.
	minFraction = 0.45
	// minGPUCopyFraction replaces minFraction for a GPU's own memory, which nothing else uses.
	minGPUCopyFraction = 0.7

	// maxShownFaults is how many faults the verdict describes in full.
	maxShownFaults = 5

	betweenHosts = "Link between hosts"
)

type slowProbe struct {
	result.Probe
	// typicalGBs is the bandwidth that the probe was compared with.
	typicalGBs float64
}

// kindOf returns the name of a probe's kind. Probes of one kind should be equally fast.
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

// typicalSpeed returns the bandwidth to compare a probe with, given all bandwidths of its kind.
func typicalSpeed(kind string, sorted []float64) float64 {
	if len(sorted) <= 3 || kind == betweenHosts {
		// Among three nodes or GPUs, a bad one slows most of the links. Use the upper quartile.
		return sorted[len(sorted)*3/4]
	}
	// Use the lower median of the other probes, so that a few links that are faster by design do
	// not make the rest fail. A slow probe is in the lower half, so without it that median is here.
	return sorted[len(sorted)/2]
}

// slowProbes returns the probes that are much slower than the others of their kind.
func slowProbes(run *result.Run) (slow []slowProbe) {
	_, speeds := ByKind(run)
	for _, probe := range run.Probes {
		fraction := minFraction
		isGPUCopy := len(probe.Ranks) == 1 && run.Ranks[probe.Ranks[0]].GPU != nil
		if isGPUCopy && !run.SharedGPU {
			fraction = minGPUCopyFraction
		}
		kind := kindOf(run, probe)
		typical := typicalSpeed(kind, speeds[kind])
		if probe.GBs < fraction*typical {
			slow = append(slow, slowProbe{Probe: probe, typicalGBs: typical})
		}
	}
	return slow
}

// AnySlow reports whether any probe is much slower than the others of its kind.
func AnySlow(run *result.Run) bool { return len(slowProbes(run)) > 0 }

// location names the ranks, hosts and GPUs of a probe.
func location(run *result.Run, probe result.Probe) string {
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

// Judge returns an error if any probe has wrong data, or is much slower than others of its kind.
func Judge(run *result.Run) error {
	var faults []string
	for _, probe := range run.Probes {
		if probe.Fault != nil {
			fault := fmt.Sprintf("wrong data on %s: %s", location(run, probe), probe.Fault)
			faults = append(faults, fault)
		}
	}
	sawWrongData := len(faults) > 0
	for _, slow := range slowProbes(run) {
		faults = append(faults, fmt.Sprintf(
			"%s is much slower than the others: %s reached %s GB/s, and the others reach %s GB/s",
			kindOf(run, slow.Probe), location(run, slow.Probe),
			units.Number(slow.GBs), units.Number(slow.typicalGBs)))
	}
	if len(faults) == 0 {
		return nil
	}
	message := strings.Join(units.Shorten(faults, maxShownFaults), "\n")
	if len(faults) > maxShownFaults {
		message += "; run ncclbench diagnose to find the cause"
	}
	return &exit.Error{Code: exit.BadVerdict, Message: message, WrongData: sawWrongData}
}
