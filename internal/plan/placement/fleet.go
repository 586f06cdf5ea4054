// Package placement decides, from what every process found on its host, which
// GPU each rank drives, what must be refused and what deserves a note. It is pure.
package placement

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/ncclversion"
	"ncclbench/internal/base/units"
	"ncclbench/internal/plan/roster"
	"ncclbench/internal/result"
)

// Devices are the libraries and the GPUs that a process has found.
type Devices struct {
	Libraries result.Libraries
	NCCL      ncclversion.Version
	GPUs      []GPU
}

// GPU is a visible device.
type GPU struct {
	result.GPU
	Compute int
}

// Survey is what one process found.
type Survey struct {
	Devices
	PID int
	// BoundCores is how many physical cores the process is bound to, or 0 if it is not bound.
	BoundCores int               `json:",omitempty"`
	RDMA       bool              `json:",omitempty"`
	Settings   map[string]string `json:",omitempty"`
	// FirstGPU is NCCL_TESTS_DEVICE: the GPU of the process's first rank.
	FirstGPU *int `json:",omitempty"`
}

// Fleet is all the processes of a job.
type Fleet struct {
	roster.Roster
	Surveys []Survey
}

// Expectations are what the user says the job must have. A zero field expects nothing.
type Expectations struct {
	Ranks, Nodes, GPUs int
	// NCCL is a version or its first parts, as in "2.28".
	NCCL string
}

// Check returns a bad verdict that lists each expectation that is not met.
func (e Expectations) Check(f Fleet, placement []Seat) error {
	gpus := map[string]bool{}
	for _, seat := range placement {
		gpus[seat.GPU.UUID] = true
	}
	var hosts []string
	for _, process := range f.Processes {
		if process.Local == 0 {
			hosts = append(hosts, process.Host)
		}
	}
	var unmet []error
	for _, count := range []struct {
		noun      string
		want, got int
	}{{"rank", e.Ranks, f.Ranks()}, {"node", e.Nodes, len(hosts)}, {"GPU", e.GPUs, len(gpus)}} {
		if count.want > 0 && count.want != count.got {
			unmet = append(unmet, fmt.Errorf("--expect-%ss %d is not met: the job has %s, on %s.\nCheck the launcher's flags, its host list and nvidia-smi",
				strings.ToLower(count.noun), count.want, units.Count(count.got, count.noun), units.List(hosts, 8)))
		}
	}
	var others []int
	for process, survey := range f.Surveys {
		if e.NCCL != "" && !strings.HasPrefix(survey.Libraries.NCCL.Version+".", e.NCCL+".") {
			others = append(others, process)
		}
	}
	if others != nil {
		loaded := f.Surveys[others[0]].Libraries.NCCL
		unmet = append(unmet, fmt.Errorf("--expect-nccl %s is not met on %s: %s is NCCL %s.\nName the right library with --nccl-lib or NCCL_HOME",
			e.NCCL, f.WhereProcesses(others...), loaded.Path, loaded.Version))
	}
	if unmet != nil {
		return exit.Errorf(exit.BadVerdict, "%v", errors.Join(unmet...))
	}
	return nil
}

// Notes lists what may explain a poor result, though it stops nothing.
func (f Fleet) Notes() (notes []string) {
	differs := func(what string, value func(Survey) string) {
		values := make([]string, len(f.Surveys))
		for process, survey := range f.Surveys {
			values[process] = value(survey)
		}
		if differences := f.Differences(values); differences != "" {
			notes = append(notes, fmt.Sprintf("%s differs between ranks: %s", what, differences))
		}
	}
	differs("NCCL's version", func(s Survey) string { return s.Libraries.NCCL.Version })
	differs("the driver", func(s Survey) string { return s.Libraries.Driver.Version })

	names := map[string]bool{}
	var cramped []int
	for process, survey := range f.Surveys {
		for name := range survey.Settings {
			names[name] = true
		}
		// Each rank keeps one core busy, and NCCL's network threads need another.
		if survey.BoundCores > 0 && survey.BoundCores <= f.Threads {
			cramped = append(cramped, process)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if strings.HasPrefix(name, "NCCL_") && !slices.Contains(ownToEachRank, name) {
			differs(name, func(s Survey) string {
				if value, set := s.Settings[name]; set {
					return fmt.Sprintf("%q", value)
				}
				return "unset"
			})
		}
	}
	if cramped != nil {
		notes = append(notes, fmt.Sprintf("bound to no more cores than ranks: %s. "+
			"The library's helper threads must share those cores. mpirun --bind-to none lifts the binding",
			f.WhereProcesses(cramped...)))
	}
	return notes
}

// ownToEachRank are settings that are meant to differ.
var ownToEachRank = []string{"NCCL_HOSTID", "NCCL_DEBUG_FILE", "NCCL_TESTS_DEVICE"}

// RDMAHosts lists the hosts that have an InfiniBand, RoCE or Slingshot port that is up.
func (f Fleet) RDMAHosts() (hosts []string) {
	for process, survey := range f.Surveys {
		if survey.RDMA && f.Processes[process].Local == 0 {
			hosts = append(hosts, f.Processes[process].Host)
		}
	}
	return hosts
}
