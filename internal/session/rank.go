package session

import (
	"maps"
	"slices"
	"strings"

	"ncclbench/internal/backend"
	"ncclbench/internal/job"
	"ncclbench/internal/nccl"
	"ncclbench/internal/preflight"
	"ncclbench/internal/record"
	"ncclbench/internal/result"
	"ncclbench/internal/units"
)

// Rank is one thread's share of a session. Its methods that write the result do nothing except on rank 0.
type Rank struct {
	*job.Team
	Driver    backend.Driver
	Device    backend.Device
	Abilities backend.Abilities
	// Sharers counts the ranks that divide this one's memory, and Crowd is the most ranks on any one GPU.
	Sharers, Crowd int

	recorder *record.Recorder
	fleet    preflight.Fleet
}

// Record changes the result.
func (r *Rank) Record(change func(*result.Run)) {
	if r.Rank == 0 {
		r.recorder.Update(change)
	}
}

// Snapshot returns the result so far, which only rank 0's process has.
func (r *Rank) Snapshot() *result.Run { return r.recorder.Snapshot() }

// Note tells the user something, and keeps it in the result.
func (r *Rank) Note(text string) {
	if r.Rank == 0 {
		r.recorder.Note(text)
	}
}

// Add keeps and shows finished rows, and saves the result if that is due. A failure to write ends the job.
func (r *Rank) Add(rows []result.Row) {
	if r.Rank != 0 {
		return
	}
	r.Enter(&job.Phase{Name: "writing the results"})
	if err := r.recorder.Add(rows); err != nil {
		r.Fail(err)
	}
}

// FreeBytes returns the device's free memory.
func (r *Rank) FreeBytes() int64 {
	free, err := r.Device.FreeBytes()
	if err != nil {
		r.Fail(err)
	}
	return free
}

// LearnTransports is called by every rank. NCCL connects ranks when they first
// need it, so each new collective may add a transport.
func (r *Rank) LearnTransports() {
	if r.Abilities.Backend != result.NCCL {
		return
	}
	var own []byte
	if r.Thread == 0 {
		own = []byte(strings.Join(r.Driver.Transports(), "\n"))
	}
	found := map[string]bool{}
	for _, record := range r.Gather(own) {
		for transport := range strings.Lines(string(record)) {
			found[strings.TrimSpace(transport)] = true
		}
	}
	r.Record(func(run *result.Run) { run.Transports = slices.Sorted(maps.Keys(found)) })
	if !found[nccl.Sockets] {
		return
	}
	if hosts := r.fleet.RDMAHosts(); len(hosts) > 1 {
		r.Record(func(run *result.Run) { run.SocketsDespiteRDMA = true })
		r.Note("NCCL uses sockets although " + units.List(hosts, 4) + " have active RDMA ports. " +
			"For InfiniBand or RoCE, check NCCL_IB_DISABLE, NCCL_IB_HCA, libibverbs and access to /dev/infiniband. " +
			"For Slingshot or EFA, check that NCCL loads the aws-ofi-nccl plugin")
	}
}
