package session

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
	"time"

	"ncclbench/internal/backend"
	"ncclbench/internal/exit"
	"ncclbench/internal/job"
	"ncclbench/internal/outfile"
	"ncclbench/internal/preflight"
	"ncclbench/internal/record"
	"ncclbench/internal/result"
	"ncclbench/internal/units"
)

// contextBytes is more than a process's own CUDA context takes of a GPU's memory.
const contextBytes = units.GiB

func (p *process) claimOutputs() (err error) {
	if slices.ContainsFunc(append(p.Outputs, p.Save), func(path string) bool { return path == "-" || path == "/dev/stdout" }) {
		return exit.Usagef("a file cannot be written to standard output, where --format chooses what goes; name a real file")
	}
	for _, path := range p.Outputs {
		if err := outfile.Probe(path); err != nil {
			return exit.Usagef("%v", err)
		}
	}
	p.target, err = p.recorder.Claim(p.Command)
	return err
}

func firstGPU() (*int, error) {
	text := os.Getenv("NCCL_TESTS_DEVICE")
	if text == "" {
		return nil, nil
	}
	index, err := strconv.Atoi(text)
	if err != nil || index < 0 {
		return nil, exit.Usagef("NCCL_TESTS_DEVICE=%s is not a GPU's number", text)
	}
	return &index, nil
}

func (p *process) survey() preflight.Survey {
	devices, _ := os.ReadDir("/sys/class/infiniband") // the folder exists only with an RDMA driver
	first, _ := firstGPU()                            // load has checked it
	return preflight.Survey{
		Survey: p.driver.Survey(), PID: os.Getpid(), Cores: runtime.NumCPU(), RDMA: len(devices) > 0,
		Settings: p.settings, FirstGPU: first,
	}
}

// assignment is rank 0's answer to the surveys.
type assignment struct {
	Refusal   *exit.Error
	Target    record.Target
	Abilities backend.Abilities
	// GPU and Sharers have an entry for each rank. Sharers divide one memory: a GPU's, or a host's.
	GPU, Sharers []int
	// Crowd is the most ranks on one GPU.
	Crowd int
}

// join takes a rank from the start of the job to an open device.
func (p *process) join(team *job.Team) (*Rank, error) {
	team.Enter(&job.Phase{Name: "comparing notes", SetUp: true})
	r := &Rank{Team: team, Driver: p.driver, recorder: p.recorder}
	var own *preflight.Survey
	if team.Thread == 0 {
		own = new(p.survey())
	}
	var a assignment
	if surveys := job.Collect(team, own); team.Rank == 0 {
		r.fleet = preflight.Fleet{Roster: team.Roster}
		for process := range team.Processes {
			r.fleet.Surveys = append(r.fleet.Surveys, *surveys[process*team.Threads])
		}
		a = p.assign(r)
	}
	if a = job.Share(team, a); a.Refusal != nil {
		return nil, job.Verdict(a.Refusal)
	}
	r.Abilities, r.Sharers, r.Crowd = a.Abilities, a.Sharers[team.Rank], a.Crowd

	team.Enter(&job.Phase{Name: "opening the devices", SetUp: true})
	started := time.Now()
	var err error
	team.Once(func() {
		p.recorder.Follow(a.Target)
		err = p.driver.Configure(team.Job, a.Crowd)
	})
	if err == nil {
		r.Device, err = p.driver.Open(team, a.GPU[team.Rank])
	}
	if err := team.Agree(err); err != nil {
		return nil, err
	}
	r.Record(func(run *result.Run) {
		run.Setup.MPI, run.Setup.Device = team.MPISeconds, (p.loading + time.Since(started)).Seconds()
		run.Settings = p.effectiveSettings()
	})
	if p.Backend == result.NCCL {
		r.noteBusyGPUs()
	}
	return r, nil
}

// effectiveSettings adds to the user's settings those that sharing a GPU brought.
func (p *process) effectiveSettings() map[string]string {
	settings := maps.Clone(p.settings)
	for _, name := range []string{"NCCL_MULTI_RANK_GPU_ENABLE", "NCCL_MAX_CTAS"} {
		if value, set := os.LookupEnv(name); set {
			settings[name] = value
		}
	}
	return settings
}

// assign runs on rank 0.
func (p *process) assign(r *Rank) assignment {
	fleet := r.fleet
	a := assignment{
		Target: p.target, Abilities: backend.Abilities{Backend: p.Backend}, Crowd: 1,
		GPU: make([]int, r.Size), Sharers: make([]int, r.Size),
	}
	var seats []preflight.Seat
	var err error
	if p.Backend == result.NCCL {
		// Scripts around nccl-tests share a GPU by telling NCCL itself.
		told := p.settings["NCCL_MULTI_RANK_GPU_ENABLE"] == "1" || p.settings["NCCL_HOSTID"] != ""
		seats, err = fleet.Place(p.ShareGPU || p.Peer && told)
	}
	if err == nil {
		err = p.Expect.Check(fleet, seats)
	}
	if err != nil {
		return assignment{Refusal: exit.From(err)}
	}

	ranks, nodes := make([]result.Rank, r.Size), fleet.Nodes()
	for rank, seat := range fleet.Seats() {
		survey := &fleet.Surveys[rank/r.Threads]
		ranks[rank] = result.Rank{Rank: rank, Host: r.Host(rank), LocalRank: seat.Local, Node: seat.Node, PID: survey.PID}
		a.Sharers[rank] = len(nodes[seat.Node])
		if seats != nil {
			gpu := &seats[rank].GPU
			ranks[rank].GPU, a.GPU[rank], a.Sharers[rank] = &gpu.GPU, gpu.Index, seats[rank].Sharers
			a.Crowd = max(a.Crowd, seats[rank].Sharers)
			a.Abilities.NCCL = min(cmp.Or(a.Abilities.NCCL, survey.NCCL), survey.NCCL)
			a.Abilities.Compute = min(cmp.Or(a.Abilities.Compute, gpu.Compute), gpu.Compute)
		}
	}
	r.Record(func(run *result.Run) {
		run.Ranks, run.SharedGPU, run.Libraries = ranks, a.Crowd > 1, fleet.Surveys[0].Libraries
		if r.MPI != nil {
			run.Libraries.MPI = result.Library{Version: r.MPI.Version, Path: r.MPI.Path}
		}
	})
	for _, note := range fleet.Notes() {
		r.Note(note)
	}
	if hosts := fleet.HostsWithIdleGPUs(seats); p.wantsEveryGPU && hosts != nil {
		r.Note("not every GPU is tested on " + units.List(hosts, 4) + "; start one rank for each GPU, or use -g")
	}
	if r.Unwatched {
		r.Note("the ranks cannot reach each other over TCP, so a timeout could not name the one that stopped; check NCCL_SOCKET_IFNAME and the firewall")
	}
	return a
}

func (r *Rank) noteBusyGPUs() {
	type usage struct {
		Free    int64
		Sharers int
	}
	var busy []string
	for rank, u := range job.Collect(r.Team, usage{r.FreeBytes(), r.Sharers}) {
		if used := r.Snapshot().Ranks[rank].GPU.MemoryBytes - u.Free; used > int64(u.Sharers)*contextBytes {
			busy = append(busy, fmt.Sprintf("%s (%s)", r.Where(rank), units.Bytes(used)))
		}
	}
	if busy != nil {
		r.Note("GPU memory is already in use, so another program may be running: " + units.List(busy, 4))
	}
}
