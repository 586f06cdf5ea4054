package tune

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"ncclbench/internal/backend"
	"ncclbench/internal/base/units"
	"ncclbench/internal/job"
	"ncclbench/internal/measure"
	"ncclbench/internal/plan"
	"ncclbench/internal/plan/group"
	"ncclbench/internal/result"
	"ncclbench/internal/verdict/tuning"
)

// commBytes is more than a communicator takes of a GPU's memory.
const commBytes = 2 * units.GiB

// maxOpenComms leaves most of an NVSwitch's 128 multicast slots to other jobs. A communicator takes up to two.
const maxOpenComms = 24

// question asks every rank to time trials of one of the plan's series.
type question struct {
	Series int
	Trials []tuning.Trial
}

// lab is one rank's communicators.
type lab struct {
	team    *job.Team
	bench   *measure.Bench
	whole   *group.Groups
	series  []plan.Series
	enabled []backend.Way
	locks   backend.Locks
	// channelLimit is 0 unless ranks share a GPU.
	channelLimit int
	comms        map[tuning.Instance]backend.Comm
	opened       []tuning.Instance
}

// openDefault makes the first communicator, and learns from it which ways NCCL has enabled.
func (l *lab) openDefault() error {
	tuner := l.bench.Tuner
	l.team.Once(func() { tuner.LogChoices(true) })
	l.open(tuning.Instance{})
	l.team.Once(func() { tuner.LogChoices(false) })
	if l.team.Rank == 0 {
		l.enabled = tuner.Enabled()
	}
	l.enabled = job.Share(l.team, l.enabled)
	if l.enabled == nil {
		return errors.New("NCCL's log does not say which algorithms it has enabled, so none is known to be safe to try.\n" +
			"With NCCL_DEBUG=INFO and NCCL_DEBUG_SUBSYS=INIT,TUNING it always does, but it then also logs every operation, which slows small ones")
	}
	return nil
}

// open makes a communicator that uses its setting for every collective that has it enabled.
func (l *lab) open(instance tuning.Instance) {
	setting := instance.Setting
	pair := tuning.Setting{Algorithm: setting.Algorithm, Protocol: setting.Protocol}
	var forced []backend.Way
	for _, enabled := range l.enabled {
		way := backend.Way{Collective: enabled.Collective, Algorithm: pair.Algorithm, Protocol: pair.Protocol}
		if l.settingFor(enabled) == pair && !slices.Contains(forced, way) {
			forced = append(forced, way)
		}
	}
	l.team.Once(func() { l.bench.Tuner.Force(forced) })
	options := backend.CommOptions{
		MinChannels: setting.Channels,
		MaxChannels: cmp.Or(setting.Channels, l.channelLimit),
		PerThread:   true,
	}
	comm, err := l.bench.Connect(l.whole, options)
	if err != nil {
		l.team.Fail(fmt.Errorf("with %s: %w", setting, err))
	}
	l.comms[instance], l.opened = comm, append(l.opened, instance)
}

// makeRoom closes the oldest communicators that are not needed, if there are
// too many or memory is short. To close one takes long, so most stay.
func (l *lab) makeRoom(needed []tuning.Trial) {
	for _, instance := range slices.Clone(l.opened) {
		if room, _ := l.bench.Room(); 2*room > commBytes && len(l.opened) < maxOpenComms {
			return
		}
		if !slices.ContainsFunc(needed, func(t tuning.Trial) bool { return t.Instance == instance }) {
			l.close(instance, backend.Comm.Close)
		}
	}
}

func (l *lab) close(instance tuning.Instance, how func(backend.Comm) error) {
	if err := how(l.comms[instance]); err != nil {
		l.team.Fail(err)
	}
	delete(l.comms, instance)
	l.opened = slices.DeleteFunc(l.opened, func(i tuning.Instance) bool { return i == instance })
}

func (l *lab) serve(q question) []tuning.Reading {
	tasks := make([]measure.Task, len(q.Trials))
	for i, trial := range q.Trials {
		if l.comms[trial.Instance] == nil {
			l.makeRoom(q.Trials)
			l.open(trial.Instance)
		}
		tasks[i] = measure.Task{Case: plan.Case{Series: l.series[q.Series], Size: trial.Size}, Groups: l.whole, Comm: l.comms[trial.Instance]}
	}
	readings := make([]tuning.Reading, len(tasks))
	var failed []tuning.Instance
	for i, outcome := range l.bench.Measure(tasks) {
		switch {
		case outcome.Failures != nil:
			readings[i].Fault, failed = outcome.Failures[0].Message, append(failed, q.Trials[i].Instance)
		case outcome.Rows[0].Check == result.Wrong:
			readings[i].Fault = "wrong data at " + outcome.Rows[0].Fault.String()
		default:
			readings[i] = tuning.Reading{Micros: outcome.Rows[0].Time, Choice: outcome.Rows[0].Choice}
		}
	}
	for _, instance := range job.Share(l.team, failed) {
		l.close(instance, backend.Comm.Abort)
	}
	return readings
}
