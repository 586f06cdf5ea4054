// Package result is the record of one launch, and its file. Measuring writes
// it; every view and verdict is a pure function of it.
package result

import (
	"slices"
	"time"

	"ncclbench/internal/base/exit"
)

// Format is the version of the file format. Fields may be added under the same number.
const Format = 1

// Status says how a launch ended.
type Status string

// The statuses. A checkpoint of a running launch says Interrupted, which is
// the truth if it turns out to be the last one written.
const (
	OK          Status = "ok"
	Failed      Status = "failed"
	Timeout     Status = "timeout"
	Interrupted Status = "interrupted"
)

// Backends.
const (
	NCCL = "nccl"
	MPI  = "mpi"
)

// NCCLTests is the Tool of a run that nccl-tests measured.
const NCCLTests = "nccl-tests"

// Run is one launch.
type Run struct {
	Format   int       `json:"format"`
	Status   Status    `json:"status"`
	ExitCode exit.Code `json:"exit_code"`
	// Reason says why the status is not OK.
	Reason string `json:"reason,omitempty"`
	// WrongData describes the first wrong data that any rank saw, even if its row was never finished.
	WrongData string `json:"wrong_data,omitempty"`
	// CutShort is set if a timeout, an error or a signal ended the run after it had seen wrong data.
	CutShort bool `json:"cut_short,omitempty"`
	// Verified counts all the checks of the launch, including those of rows that it does not keep.
	Verified Verified `json:"verified,omitzero"`
	Backend  string   `json:"backend"`

	// Tool is the program that measured, and Version its version.
	Tool    string    `json:"tool,omitempty"`
	Version string    `json:"version,omitempty"`
	ID      string    `json:"id,omitempty"`
	Args    []string  `json:"args,omitempty"`
	Started time.Time `json:"started,omitzero"`
	Seconds float64   `json:"seconds,omitempty"`

	Libraries Libraries `json:"libraries,omitzero"`
	// SharedGPU is set when several ranks ran on one GPU, so that the figures describe no interconnect.
	SharedGPU bool `json:"shared_gpu"`
	// BatchScheduling is set if rank 0 kept Go's own threads from interrupting it, since they share its core.
	BatchScheduling bool `json:"batch_scheduling,omitempty"`
	// Transports are those that NCCL chose; empty means unknown.
	Transports []string `json:"transports,omitempty"`
	// SocketsDespiteRDMA is set when NCCL used sockets in a job whose hosts have RDMA devices.
	SocketsDespiteRDMA bool   `json:"sockets_despite_rdma,omitempty"`
	Method             Method `json:"method,omitzero"`
	// Settings are rank 0's environment variables that affect speed.
	Settings map[string]string `json:"settings,omitempty"`
	Notes    []string          `json:"notes,omitempty"`
	Setup    Setup             `json:"setup,omitzero"`
	Memory   *Memory           `json:"memory,omitempty"`

	Ranks   []Rank `json:"ranks"`
	Results []Row  `json:"results"`
	Skipped []Skip `json:"skipped,omitempty"`
	// DroppedRows counts rows of early cycles that a very long run no longer holds.
	DroppedRows int   `json:"dropped_rows,omitempty"`
	Soak        *Soak `json:"soak,omitempty"`
	// Probes are a smoke test's measurements of single devices and links.
	Probes []Probe `json:"probes,omitempty"`
}

// Libraries are those that rank 0 loaded.
type Libraries struct {
	NCCL   Library `json:"nccl,omitzero"`
	Driver Library `json:"driver,omitzero"`
	MPI    Library `json:"mpi,omitzero"`
}

// Library is a shared library.
type Library struct {
	Version string `json:"version,omitempty"`
	Path    string `json:"path,omitempty"`
}

// Rank is one participant, with the device that it drove.
type Rank struct {
	Rank      int    `json:"rank"`
	Host      string `json:"host"`
	LocalRank int    `json:"local_rank"`
	// Node numbers the distinct machines, which may share a host name.
	Node  int  `json:"node"`
	Group int  `json:"group"`
	PID   int  `json:"pid,omitempty"`
	GPU   *GPU `json:"gpu,omitempty"`
}

// Machine tells hosts apart, even those that share a name. It can be a map key.
type Machine struct {
	Host string
	Node int
}

// Machine returns where the rank ran.
func (r Rank) Machine() Machine { return Machine{r.Host, r.Node} }

// GPU identifies a device.
type GPU struct {
	Index       int    `json:"index"` // among those that the process sees
	Name        string `json:"name"`
	UUID        string `json:"uuid,omitempty"`
	PCI         string `json:"pci,omitempty"`
	MemoryBytes int64  `json:"memory_bytes,omitempty"`
}

// Setup holds rank 0's seconds in each step before measuring.
type Setup struct {
	MPI          float64 `json:"mpi_s"`
	Device       float64 `json:"device_s"`
	Communicator float64 `json:"communicator_s"`
	Buffers      float64 `json:"buffers_s"`
}

// Memory holds the most bytes that any rank's device gave to each purpose.
type Memory struct {
	Communicator int64 `json:"communicator_bytes"`
	Buffers      int64 `json:"buffers_bytes"`
	Collectives  int64 `json:"collectives_bytes"`
}

// Skip is a combination that "all" asked for and that cannot run here.
type Skip struct {
	Collective string `json:"collective"`
	Type       string `json:"type,omitempty"`
	Op         string `json:"op,omitempty"`
	Reason     string `json:"reason"`
}

// Name names the combination, as in "allreduce half avg".
func (s Skip) Name() string {
	return Series{Collective: s.Collective, Type: s.Type, Op: s.Op, Root: NoRoot}.String()
}

// Probe is the best bandwidth seen within one rank's memory, or each way between two ranks.
type Probe struct {
	Ranks []int   `json:"ranks"`
	GBs   float64 `json:"gb_s"`
	Fault *Fault  `json:"fault,omitempty"`
}

// Soak summarises the cycles of a --duration run. Times are relative to the first cycle.
type Soak struct {
	Cycles    int        `json:"cycles"`
	Intervals []Interval `json:"intervals"`
	// DriftPercent is how much slower the last interval was than the first.
	DriftPercent float64 `json:"drift_percent"`
	// Worst is the index of the slowest interval.
	Worst int `json:"worst_interval"`
	// StallCount and StallSeconds cover every stall. Stalls has the longest, in the order of time.
	StallCount   int     `json:"stall_count"`
	StallSeconds float64 `json:"stall_s"`
	Stalls       []Stall `json:"stalls,omitempty"`
}

// Stall is a call or a batch that took far longer than those around it.
type Stall struct {
	// At is when the call or batch began, by the clock of rank 0's host.
	At time.Time `json:"at"`
	// Seconds is the time that was lost.
	Seconds float64 `json:"seconds"`
	Case    string  `json:"case"`
}

// Interval is a stretch of a soak.
type Interval struct {
	StartSeconds float64 `json:"start_s"`
	EndSeconds   float64 `json:"end_s"`
	Cycles       int     `json:"cycles"`
	// ChangePercent is the geometric mean of all rows' changes in time.
	ChangePercent float64 `json:"change_percent"`
	// WorstCase names the row that slowed most.
	WorstCase          string  `json:"worst_case"`
	WorstChangePercent float64 `json:"worst_change_percent"`
}

// End records how the launch ended; a nil error means that everything passed.
// It returns the ending as the user must see it, with any wrong data first.
func (r *Run) End(err error) error {
	code := exit.CodeOf(err)
	r.CutShort = r.WrongData != "" && code != exit.OK && code != exit.BadVerdict
	err = exit.LeadWithWrongData(r.WrongData, err)
	r.Status, r.ExitCode, r.Reason = OK, exit.CodeOf(err), ""
	if err == nil {
		return nil
	}
	r.Status, r.Reason = Failed, err.Error()
	if r.ExitCode == exit.Timeout {
		r.Status = Timeout
	} else if r.ExitCode.IsSignal() {
		r.Status = Interrupted
	}
	return err
}

// Finished reports whether the run measured all that it had planned, whatever its verdict.
func (r *Run) Finished() bool {
	return r.Status == OK || r.ExitCode == exit.BadVerdict && !r.CutShort
}

// Hosts returns each machine's name, in the order of its first rank.
func (r *Run) Hosts() []string {
	var hosts []string
	seen := map[Machine]bool{}
	for _, rank := range r.Ranks {
		if !seen[rank.Machine()] {
			seen[rank.Machine()] = true
			hosts = append(hosts, rank.Host)
		}
	}
	return hosts
}

// Groups returns the ranks of each group, by its number.
func (r *Run) Groups() map[int][]Rank {
	groups := map[int][]Rank{}
	for _, rank := range r.Ranks {
		groups[rank.Group] = append(groups[rank.Group], rank)
	}
	return groups
}

// CountRanksOfRows gives each row that lacks it the size of its group.
// Logs, and files that were saved before rows had that field, only list the ranks.
func (r *Run) CountRanksOfRows() {
	groups := r.Groups()
	for i := range r.Results {
		if row := &r.Results[i]; row.Ranks == 0 {
			row.Ranks = len(groups[row.Group])
		}
	}
}

// OnOneDevice reports whether the ranks have a single device among them, so that no data crosses a link.
func OnOneDevice(ranks []Rank) bool {
	return len(ranks) == 1 || !slices.ContainsFunc(ranks, func(rank Rank) bool { return rank.GPU == nil || rank.GPU.UUID != ranks[0].GPU.UUID })
}
