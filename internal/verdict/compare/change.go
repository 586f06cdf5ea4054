package compare

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ncclbench/internal/base/console"
	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/units"
	"ncclbench/internal/result"
)

// Change is a fact that is not the same in every launch.
type Change struct {
	Name      string `json:"name"`
	Baseline  string `json:"baseline"`
	Candidate string `json:"candidate"`
}

func (c Change) String() string {
	return fmt.Sprintf("%s: baseline %s, candidate %s", c.Name, c.Baseline, c.Candidate)
}

// values returns the distinct known values of a fact, sorted.
func values(launches []result.Launch, value func(*result.Run) string) []string {
	var all []string
	for _, launch := range launches {
		if v := value(launch.Run); v != "" {
			all = append(all, v)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func describe(launches []result.Launch, value func(*result.Run) string) string {
	all := values(launches, value)
	if len(all) > 3 {
		all = append(all[:3], units.Count(len(all)-3, "other"))
	}
	return cmp.Or(strings.Join(all, " or "), "unknown")
}

// findChanges lists what differs between any two launches, and refuses what must not.
func (c *Comparison) findChanges(allowed []string) error {
	// A launch that died may have only some of its ranks on record.
	candidate := slices.DeleteFunc(slices.Clone(c.Candidate.Launches), func(l result.Launch) bool { return len(l.Results) == 0 })
	all := slices.Concat(c.Baseline.Launches, candidate)
	var refused, needed []string
	c.Changes = []Change{}
	for _, f := range slices.Concat(facets, settingFacets(all)) {
		if len(values(all, f.value)) < 2 {
			continue
		}
		change := Change{f.name, describe(c.Baseline.Launches, f.value), describe(candidate, f.value)}
		c.Changes = append(c.Changes, change)
		if f.allowance != "" && !allows(allowed, f.allowance) {
			refused, needed = append(refused, change.String()), append(needed, f.allowance)
		}
	}
	if len(refused) == 0 {
		c.noteUnknownMethod()
		return nil
	}
	return exit.Usagef("these launches cannot be compared, as they differ in\n  %s\n%sTo compare them as they are, add --allow %s",
		strings.Join(console.PrintableLines(refused), "\n  "), c.peerAdvice(needed), strings.Join(slices.Compact(needed), ","))
}

// peerAdvice says how to measure as the baseline did, if nccl-tests measured it.
func (c *Comparison) peerAdvice(needed []string) string {
	first := c.Baseline.Launches[0]
	if first.Tool != result.NCCLTests || !slices.Contains(needed, allowMethod) {
		return ""
	}
	m := first.Method
	flags := fmt.Sprintf("-n %d -a %d", cmp.Or(m.Iterations, result.NCCLTestsIterations), slices.Index(result.AcrossByFlag, cmp.Or(m.Across, result.MeanRank)))
	for _, flag := range []struct {
		name         string
		value, usual int
	}{{"-m", m.Aggregate, 1}, {"-G", m.GraphLaunches, 0}, {"-z", int(m.Blocking), 0}, {"-R", int(m.Registration), 0}} {
		if flag.value != flag.usual {
			flags += fmt.Sprintf(" %s %d", flag.name, flag.value)
		}
	}
	return "The baseline is from nccl-tests. To measure by its method, run the candidate with " + flags + "\n"
}

// noteUnknownMethod warns where the candidate departs from a default that a text log cannot confirm.
func (c *Comparison) noteUnknownMethod() {
	if !isPeerLog(c.Baseline.Launches[0].Run) {
		return
	}
	if slices.ContainsFunc(c.Candidate.Launches, func(l result.Launch) bool {
		return cmp.Or(l.Method.Across, result.MeanRank) != result.MeanRank || l.Method.Registration != result.Unregistered
	}) {
		c.notef("logs of nccl-tests do not record -a or -R, and the candidate does not use their defaults, -a 1 -R 0")
	}
}
