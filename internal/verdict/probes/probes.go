// Package probes finds the bad GPUs, hosts and links in a smoke test.
//
// A probe is one bandwidth measurement: a copy within one device, or a transfer between two
// ranks. The reasoning is that of the package diagnosis, which is used twice. First it examines
// the GPUs within each host, on all hosts at once. Then it examines the links between the hosts.
package probes

import (
	"slices"
	"strings"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/units"
	"ncclbench/internal/result"
	"ncclbench/internal/verdict/diagnosis"
)

const (
	// DefaultThreshold is half of the slowdown of a link at half rate, which must always be found.
	DefaultThreshold = 0.25
	// memoryThreshold is the smallest threshold for ranks that share a GPU or use host memory.
	// There is no link between them, and caches and processors can halve their speed.
	memoryThreshold = 0.6

	// maxShownProblems is how many problems the verdict describes.
	maxShownProblems = 8
)

// Limits say what counts as slow. They mean the same as in diagnosis.Options.
type Limits struct {
	Threshold, ExpectedRatio float64
}

// Examine has measure run rounds of probes, until it can judge the job. It returns what the user
// should know, and an error if anything is bad or could not be judged.
func Examine(
	run *result.Run, limits Limits, measure func(sets [][]int) []result.Probe,
) (notes []string, verdict error) {
	observe := func(round diagnosis.Round) (observations []diagnosis.Observation) {
		for _, probe := range measure(round.Sets) {
			o := diagnosis.Observation{Stage: round.Stage, Ends: probe.Ranks, BusBW: probe.GBs}
			if probe.Fault != nil {
				o.Wrong = probe.Fault.String()
			}
			observations = append(observations, o)
		}
		return observations
	}

	fleets := []*diagnosis.Fleet{diagnosis.GPUsOf(run)}
	if len(run.Hosts()) > 1 {
		fleets = append(fleets, diagnosis.FleetOf(run))
	}
	var suspects, findings, doubts []string
	for _, fleet := range fleets {
		options := optionsFor(run, fleet, limits)
		report := diagnosis.Judge(fleet, options, diagnosis.Scan(fleet, options, observe))
		for _, suspect := range report.Suspects {
			suspects = append(suspects, suspect.String())
		}
		findings = append(findings, report.Findings...)
		doubts = append(doubts, report.Doubts...)
		notes = append(notes, units.Shorten(report.Notes, maxShownProblems)...)
		if limitation := report.Limitation(); limitation != "" {
			notes = append(notes, limitation)
		}
	}

	problems := slices.Concat(suspects, findings, doubts)
	if len(problems) == 0 {
		return notes, nil
	}
	code := exit.BadVerdict
	if len(problems) == len(doubts) {
		code = exit.Inconclusive
	}
	message := strings.Join(units.Shorten(problems, maxShownProblems), "\n")
	return notes, &exit.Error{Code: code, Message: message}
}

func optionsFor(run *result.Run, fleet *diagnosis.Fleet, limits Limits) diagnosis.Options {
	options := diagnosis.Options{
		Threshold:     limits.Threshold,
		ExpectedRatio: limits.ExpectedRatio,
		Quick:         true,
	}
	if fleet.ByGPU && (run.SharedGPU || run.Backend == result.MPI) {
		options.Threshold = max(options.Threshold, memoryThreshold)
	}
	return options
}
