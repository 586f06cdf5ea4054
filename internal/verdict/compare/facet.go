package compare

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"ncclbench/internal/base/units"
	"ncclbench/internal/result"
)

// A facet is one fact about how or where a launch ran.
type facet struct {
	name string
	// allowance is the value of --allow that lets the facet differ; with none it always may.
	allowance string
	// value returns "" where the launch does not record the fact.
	value func(*result.Run) string
}

var facets = []facet{
	{"rank count", "ranks", ofRanks(func(run *result.Run) any { return len(run.Ranks) })},
	{"host count", "hosts", ofRanks(func(run *result.Run) any { return len(run.Hosts()) })},
	{"backend", "backend", func(run *result.Run) string { return run.Backend }},
	{"GPU model", "gpu", gpuModels},
	{"GPU sharing", "sharing", gpuSharing},
	{"statistic", allowMethod, func(run *result.Run) string { return string(run.Method.Statistic) }},
	{"time across ranks (-a)", allowMethod, func(run *result.Run) string { return string(run.Method.Across) }},
	{"graph launches (-G)", allowMethod, ofMethod(func(m *result.Method) any { return m.GraphLaunches })},
	{"buffer registration (-R)", allowMethod, registration},
	{"aggregation (-m)", allowMethod, ofMethod(func(m *result.Method) any { return max(1, m.Aggregate) })},
	{"blocking (-z)", allowMethod, ofMethod(func(m *result.Method) any { return m.Blocking })},
	{"what is timed (-C)", allowMethod, timed},
	{"split into groups", allowMethod, ofRanks(func(run *result.Run) any { return len(run.Groups()) })},
	{"split", allowMethod, func(run *result.Run) string { return run.Method.Split }},

	{"NCCL", "", func(run *result.Run) string { return run.Libraries.NCCL.Version }},
	{"NCCL library", "", func(run *result.Run) string { return run.Libraries.NCCL.Path }},
	{"driver", "", func(run *result.Run) string { return run.Libraries.Driver.Version }},
	{"MPI", "", func(run *result.Run) string { return run.Libraries.MPI.Version }},
	{"measured by", "", func(run *result.Run) string { return strings.TrimSpace(run.Tool + " " + run.Version) }},
	{"hosts", "", func(run *result.Run) string { return listOf(run.Hosts()) }},
	{"transports", "", func(run *result.Run) string { return listOf(run.Transports) }},
	{"iterations (-n)", "", ofMethod(func(m *result.Method) any { return m.Iterations })},
	{"a slot for every operation (soaks and smoke)", "", ofMethod(func(m *result.Method) any { return m.CheckEveryBatch })},
	{"warm-ups (-w)", "", ofMethod(func(m *result.Method) any { return m.Warmups })},
	{"GPUs a process (-t, -g)", "", ofMethod(func(m *result.Method) any { return max(1, m.Threads) * max(1, m.GPUsPerThread) })},
	{"misalignment (-u)", "", ofMethod(func(m *result.Method) any { return m.Unalign })},
	{"single iterations timed (-I)", "", ofMethod(func(m *result.Method) any { return m.Tail })},
	{"CTA policy (-x)", "", ctaPolicy},
}

func ofRanks(value func(*result.Run) any) func(*result.Run) string {
	return func(run *result.Run) string {
		if len(run.Ranks) == 0 {
			return ""
		}
		return fmt.Sprint(value(run))
	}
}

// recordsMethod is false for a bare result file, and for a log's excerpt without its parameters.
func recordsMethod(run *result.Run) bool {
	if run.Tool == result.NCCLTests {
		return run.Method.Threads > 0
	}
	return run.Method != result.Method{}
}

// isPeerLog reports whether the run is from text, which has neither the command line nor the environment.
func isPeerLog(run *result.Run) bool {
	return len(run.Args) == 0 && (run.Tool == result.NCCLTests || run.Tool != "" && run.Method.Across == "")
}

func ofMethod(value func(*result.Method) any) func(*result.Run) string {
	return func(run *result.Run) string {
		if !recordsMethod(run) {
			return ""
		}
		return fmt.Sprint(value(&run.Method))
	}
}

func registration(run *result.Run) string {
	if isPeerLog(run) || !recordsMethod(run) {
		return ""
	}
	return fmt.Sprint(run.Method.Registration)
}

func ctaPolicy(run *result.Run) string {
	switch {
	case run.Method.CTAPolicy != nil:
		return strconv.Itoa(*run.Method.CTAPolicy)
	case run.Tool == result.NCCLTests || !recordsMethod(run):
		return ""
	}
	return "default"
}

// timed differs only in the peer's layout, where -C replaces the time; a result file has both.
func timed(run *result.Run) string {
	if run.Method.CPUTime && anyRow(run, func(row *result.Row) bool { return row.Moved() && row.Time == row.CPUTime }) {
		return "queueing"
	}
	return "the operation"
}

func gpuModels(run *result.Run) string {
	var models []string
	for _, rank := range run.Ranks {
		if rank.GPU != nil && rank.GPU.Name != "" {
			models = append(models, strings.TrimPrefix(rank.GPU.Name, "NVIDIA ")) // older drivers leave it out
		}
	}
	return listOf(models)
}

func gpuSharing(run *result.Run) string {
	switch {
	case run.SharedGPU:
		return "shared"
	case len(run.Ranks) == 0 || run.Ranks[0].GPU == nil:
		return ""
	}
	return "one rank a GPU"
}

func listOf(items []string) string {
	return units.List(slices.Compact(slices.Sorted(slices.Values(items))), 8)
}

// settingFacets returns a facet for each environment variable that any launch records.
func settingFacets(launches []result.Launch) []facet {
	var names []string
	for _, launch := range launches {
		for name := range launch.Settings {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	var all []facet
	for _, name := range slices.Compact(names) {
		all = append(all, facet{name: name, value: func(run *result.Run) string {
			value, set := run.Settings[name]
			switch {
			case set && value == "":
				return `""`
			case set || isPeerLog(run):
				return value
			}
			return "unset"
		}})
	}
	return all
}
