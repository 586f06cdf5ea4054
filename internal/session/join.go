package session

import (
	"fmt"
	"maps"
	"os"
	"time"

	"ncclbench/internal/base/units"
	"ncclbench/internal/job"
	"ncclbench/internal/plan/placement"
	"ncclbench/internal/result"
)

// contextBytes is more than a process's own CUDA context takes of a GPU's memory.
const contextBytes = units.GiB

func (p *process) survey() placement.Survey {
	sysfs := os.DirFS("/sys")
	return placement.Survey{
		Devices: p.driver.Survey(), PID: os.Getpid(),
		BoundCores: boundCores(sysfs, allowedCPUs()), RDMA: hasActiveRDMA(sysfs),
		Settings: p.settings, FirstGPU: p.firstGPU,
	}
}

// join takes a rank from the start of the job to an open device.
func (p *process) join(team *job.Team) (*Rank, error) {
	team.Enter(&job.Phase{Name: "comparing notes", SetUp: true})
	r := &Rank{Team: team, Deadline: p.Deadline, driver: p.driver, recorder: p.recorder}
	var own *placement.Survey
	if team.Thread == 0 {
		own = new(p.survey())
	}
	var a assignment
	if surveys := job.Collect(team, own); team.Rank == 0 {
		r.fleet = placement.Fleet{Roster: team.Roster}
		for process := range team.Processes {
			r.fleet.Surveys = append(r.fleet.Surveys, *surveys[process*team.Threads])
		}
		a = p.assign(r)
	}
	if a = job.Share(team, a); a.Refusal != nil {
		return nil, job.InStep(a.Refusal)
	}
	r.Abilities, r.sharers, r.MostSharers = a.Abilities, a.Sharers[team.Rank], a.MostSharers

	team.Enter(&job.Phase{Name: "opening the devices", SetUp: true})
	started := time.Now()
	var err error
	team.Once(func() {
		p.recorder.Follow(a.Target)
		err = p.driver.Configure(team, a.MostSharers)
	})
	if err == nil {
		r.device, err = p.driver.Open(team, a.GPU[team.Rank])
	}
	if err := team.Agree(err); err != nil {
		return nil, err
	}
	r.Record(func(run *result.Run) {
		run.Setup.MPI, run.Setup.Device = team.TimeToJoin().Seconds(), (p.loading + time.Since(started)).Seconds()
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
	ownFree, err := r.device.FreeBytes()
	if err != nil {
		r.Team.Fail(err)
	}
	var busy []string
	ranks := r.Snapshot().Ranks
	for rank, free := range job.Collect(r.Team, ownFree) {
		if used := ranks[rank].GPU.MemoryBytes - free; used > int64(sharers[rank])*contextBytes {
			busy = append(busy, fmt.Sprintf("%s (%s)", r.Team.Where(rank), units.Bytes(used)))
		}
	}
	if busy != nil {
		r.Note("GPU memory is already in use, so another program may be running: " + units.List(busy, 4))
	}
}
