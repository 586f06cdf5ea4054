// Package placement decides which GPU each rank drives.
//
// Each process looks at its own host, and describes what it finds in a Survey. The surveys of all
// processes make up the Fleet. From the fleet, this package works out three things:
//
//   - Place gives each rank a GPU, called its Seat, or explains why that is impossible.
//   - Expectations.Check compares the job with the user's --expect-* flags.
//   - Notes lists what does not stop the run, but may explain a poor result.
//
// The package is pure: it looks only at the surveys, never at the machine.
package placement

import (
	"ncclbench/internal/base/ncclversion"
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
	// Compute is the compute capability times ten.
	Compute int
}

// Survey is what one process found on its host.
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
	// Surveys has one entry for each process.
	Surveys []Survey
}

// RDMAHosts lists the hosts that have an InfiniBand, RoCE or Slingshot port that is up.
func (f Fleet) RDMAHosts() (hosts []string) {
	for process, survey := range f.Surveys {
		if survey.RDMA && f.Processes[process].Local == 0 {
			hosts = append(hosts, f.Processes[process].Host)
		}
	}
	return hosts
}
