package session

import (
	"fmt"
	"maps"
	"os"
	"time"

	"ncclbench/internal/job"
	"ncclbench/internal/preflight"
	"ncclbench/internal/result"
	"ncclbench/internal/units"
)

// contextBytes is more than a process's own CUDA context takes of a GPU's memory.
const contextBytes = units.GiB

func (p *process) survey() preflight.Survey {
	sysfs := os.DirFS("/sys")
	return preflight.Survey{
		Survey: p.driver.Survey(), PID: os.Getpid(),
		BoundCores: boundCores(sysfs, allowedCPUs()), RDMA: hasActiveRDMA(sysfs),
		Settings: p.settings, FirstGPU: p.firstGPU,
	}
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
		r.noteBusyGPUs(a.Sharers)
	}
	return r, nil
}

// effectiveSettings adds to the user's settings those that sharing a GPU brought.
func (p *process) effectiveSettings() map[string]string {
	settings, current := maps.Clone(p.settings), p.driver.Settings()
	for _, name := range []string{"NCCL_MULTI_RANK_GPU_ENABLE", "NCCL_MAX_CTAS"} {
		if value, set := current[name]; set {
			settings[name] = value
		}
	}
	return settings
}

// noteBusyGPUs is called by every rank, and given each one's number of sharers.
func (r *Rank) noteBusyGPUs(sharers []int) {
	var busy []string
	ranks := r.Snapshot().Ranks
	for rank, free := range job.Collect(r.Team, r.FreeBytes()) {
		if used := ranks[rank].GPU.MemoryBytes - free; used > int64(sharers[rank])*contextBytes {
			busy = append(busy, fmt.Sprintf("%s (%s)", r.Where(rank), units.Bytes(used)))
		}
	}
	if busy != nil {
		r.Note("GPU memory is already in use, so another program may be running: " + units.List(busy, 4))
	}
}
