package tune

import (
	"fmt"
	"slices"

	"ncclbench/internal/backend"
	"ncclbench/internal/group"
	"ncclbench/internal/job"
	"ncclbench/internal/measure"
	"ncclbench/internal/nccl"
	"ncclbench/internal/plan"
	"ncclbench/internal/result"
	"ncclbench/internal/units"
)

var channelCounts = []int{4, 8, 16, 32}

// commBytes is more than a communicator takes of a GPU's memory.
const commBytes = 2 * units.GiB

// maxOpenComms leaves most of an NVSwitch's 128 multicast slots to other jobs. A communicator takes up to two.
const maxOpenComms = 24

// question asks every rank to time trials of one of the plan's series.
type question struct {
	Series int
	Trials []Trial
}

// lab is one rank's communicators.
type lab struct {
	*measure.Bench
	whole   *group.Groups
	series  []plan.Series
	enabled []nccl.Enabled
	guards  guards
	// channelLimit is 0 unless ranks share a GPU.
	channelLimit int
	comms        map[Instance]backend.Comm
	opened       []Instance
}

func (b *lab) channels() []int {
	for _, name := range []string{"NCCL_MIN_CTAS", "NCCL_MAX_CTAS", "NCCL_MIN_NCHANNELS", "NCCL_MAX_NCHANNELS"} {
		if b.Driver.Settings()[name] != "" {
			b.Note(name + " is set and overrides any channel count, so none is tried")
			return nil
		}
	}
	return slices.DeleteFunc(slices.Clone(channelCounts), func(count int) bool { return b.channelLimit > 0 && count >= b.channelLimit })
}

// open makes a communicator. NCCL reads the two variables anew for each.
func (b *lab) open(instance Instance) {
	setting := instance.Setting
	var collectives []string
	for _, e := range b.enabled {
		if b.guards.settingFor(e) == setting.anyChannels() && !slices.Contains(collectives, e.Collective) {
			collectives = append(collectives, e.Collective)
		}
	}
	b.Once(func() {
		algorithm, protocol := setting.scoped(collectives...)
		b.setUnlessGuarded(algorithmVariable, algorithm)
		b.setUnlessGuarded(protocolVariable, protocol)
	})
	b.connect(instance)
}

// connect makes a communicator, and leaves the environment as it is.
func (b *lab) connect(instance Instance) {
	setting := instance.Setting
	config := nccl.Config{MinCTAs: setting.Channels, MaxCTAs: setting.Channels}
	if setting.Channels == 0 {
		config.MaxCTAs = b.channelLimit
	}
	comm, err := b.Connect(b.whole, backend.CommOptions{Config: config, PerThread: true})
	if err != nil {
		b.Fail(fmt.Errorf("with %s: %w", setting, err))
	}
	b.comms[instance], b.opened = comm, append(b.opened, instance)
}

// makeRoom closes the oldest communicators that are not needed, if there are
// too many or memory is short. To close one takes long, so most stay.
func (b *lab) makeRoom(needed []Trial) {
	for _, instance := range slices.Clone(b.opened) {
		if room, _ := b.Room(); 2*room > commBytes && len(b.opened) < maxOpenComms {
			return
		}
		if !slices.ContainsFunc(needed, func(t Trial) bool { return t.Instance == instance }) {
			b.close(instance, backend.Comm.Close)
		}
	}
}

func (b *lab) close(instance Instance, how func(backend.Comm) error) {
	if err := how(b.comms[instance]); err != nil {
		b.Fail(err)
	}
	delete(b.comms, instance)
	b.opened = slices.DeleteFunc(b.opened, func(i Instance) bool { return i == instance })
}

func (b *lab) serve(q question) []Reading {
	tasks := make([]measure.Task, len(q.Trials))
	for i, trial := range q.Trials {
		if b.comms[trial.Instance] == nil {
			b.makeRoom(q.Trials)
			b.open(trial.Instance)
		}
		tasks[i] = measure.Task{Case: plan.Case{Series: b.series[q.Series], Size: trial.Size}, Groups: b.whole, Comm: b.comms[trial.Instance]}
	}
	readings := make([]Reading, len(tasks))
	var failed []Instance
	for i, outcome := range b.Measure(tasks) {
		switch {
		case outcome.Failures != nil:
			readings[i].Fault, failed = outcome.Failures[0].Message, append(failed, q.Trials[i].Instance)
		case outcome.Rows[0].Check == result.Wrong:
			readings[i].Fault = "wrong data at " + outcome.Rows[0].Fault.String()
		default:
			readings[i] = Reading{Micros: outcome.Rows[0].Time, Choice: outcome.Rows[0].Choice}
		}
	}
	for _, instance := range job.Share(b.Team, failed) {
		b.close(instance, backend.Comm.Abort)
	}
	return readings
}
