package text

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"ncclbench/internal/base/console"
	"ncclbench/internal/base/units"
	"ncclbench/internal/result"
)

// Header describes a run in a few lines, however many ranks it has.
func Header(run *result.Run) []string {
	var lines []string
	add := func(label string, parts ...string) {
		if parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" }); len(parts) > 0 {
			lines = append(lines, console.Printable(fmt.Sprintf("%-11s%s", label+":", strings.Join(parts, ", "))))
		}
	}
	hosts := run.Hosts()
	if len(run.Ranks) > 0 {
		add("Ranks", fmt.Sprintf("%d on %s (%s)", len(run.Ranks), units.Count(len(hosts), "host"), units.List(hosts, 4)), splitText(run))
	}
	if run.Backend == result.MPI {
		add("Backend", "mpi: MPI's own collectives on host memory, with no GPU and no NCCL")
	}
	add("GPUs", gpuText(run))
	libraries := run.Libraries
	add("Libraries", prefixed("NCCL ", libraries.NCCL.Version), prefixed("driver ", libraries.Driver.Version), libraries.MPI.Version,
		strings.TrimSpace(run.Tool+" "+run.Version))
	if run.Backend == result.NCCL && len(run.Ranks) > 1 {
		add("Transport", cmp.Or(strings.Join(run.Transports, ", "), "unknown"))
	}
	add("Method", methodText(run.Method)...)
	return lines
}

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func splitText(run *result.Run) string {
	if groups := len(run.Groups()); groups > 1 {
		return fmt.Sprintf("in %d groups%s", groups, prefixed(" by ", run.Method.Split))
	}
	return ""
}

func gpuText(run *result.Run) string {
	type identity struct {
		host string
		gpu  result.GPU
	}
	seen, models := map[identity]bool{}, map[string]int{}
	for _, rank := range run.Ranks {
		if rank.GPU == nil {
			continue
		}
		id := identity{rank.Host, *rank.GPU}
		if rank.GPU.UUID != "" { // a log has none
			id = identity{gpu: result.GPU{UUID: rank.GPU.UUID}}
		}
		if !seen[id] {
			seen[id] = true
			models[rank.GPU.Name]++
		}
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(models)) {
		parts = append(parts, fmt.Sprintf("%d × %s", models[name], name))
	}
	if run.SharedGPU {
		return units.List(parts, 3) + ", shared between ranks: these figures describe no interconnect"
	}
	return units.List(parts, 3)
}

var acrossText = map[result.Across]string{
	result.FirstRank: "rank 0's time", result.MeanRank: "mean over ranks", result.Fastest: "fastest rank", result.Slowest: "slowest rank",
}

func methodText(m result.Method) (parts []string) {
	when := func(holds bool, format string, args ...any) {
		if holds {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	when(m.Statistic == result.Median, "median of batches")
	when(m.Statistic == result.Mean, "mean of %s", units.Count(m.Iterations, "iteration"))
	when(m.Across != "", "%s", acrossText[m.Across])
	when(m.Aggregate > 1, "-m %d", m.Aggregate)
	when(m.GraphLaunches > 0, "-G %d", m.GraphLaunches)
	when(m.Blocking != result.NonBlocking, "-z %d", m.Blocking)
	when(m.Registration != result.Unregistered, "-R %d", m.Registration)
	when(m.Unalign > 0, "-u %d", m.Unalign)
	when(m.NullStream, "-y 1")
	if m.CTAPolicy != nil {
		when(true, "-x %d", *m.CTAPolicy)
	}
	return parts
}

// Skipped describes what could not run, in one line for each reason.
func Skipped(run *result.Run) (lines []string) {
	var reasons []string
	byReason := map[string][]result.Skip{}
	for _, skip := range run.Skipped {
		if byReason[skip.Reason] == nil {
			reasons = append(reasons, skip.Reason)
		}
		byReason[skip.Reason] = append(byReason[skip.Reason], skip)
	}
	for _, reason := range reasons {
		distinct := func(field func(result.Skip) string) string {
			var values []string
			for _, skip := range byReason[reason] {
				if value := field(skip); value != result.NoOp && !slices.Contains(values, value) {
					values = append(values, value)
				}
			}
			return strings.Join(values, "/")
		}
		what := strings.TrimSpace(strings.Join([]string{
			distinct(func(s result.Skip) string { return s.Collective }),
			distinct(func(s result.Skip) string { return s.Type }),
			distinct(func(s result.Skip) string { return s.Op }),
		}, " "))
		lines = append(lines, console.Printable(fmt.Sprintf("Skipped %s: %s.", what, reason)))
	}
	return lines
}
