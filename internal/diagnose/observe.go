package diagnose

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"ncclbench/internal/backend"
	"ncclbench/internal/collective"
	"ncclbench/internal/dtype"
	"ncclbench/internal/group"
	"ncclbench/internal/job"
	"ncclbench/internal/measure"
	"ncclbench/internal/nccl"
	"ncclbench/internal/plan"
	"ncclbench/internal/result"
)

// Rare corruption shows only in many operations. So each round also checks
// checkedOperations of each collective, at 1/checkedShare of the size.
const (
	checkedOperations = 128
	checkedShare      = 64
)

// workOf returns a stage's tasks. A set's speed is that of the slowest of the first timed ones.
func workOf(stage Stage, backendName string, bytes int64) (tasks []measure.Task, timed int) {
	allReduce := plan.Series{Collective: collective.AllReduce, Type: dtype.Float}
	series := []plan.Series{allReduce}
	switch {
	case stage == Screen || stage == Retest:
		// One direction at a time is steadier than both, and shows a link that is bad only one way.
		series = []plan.Series{
			{Collective: collective.Broadcast, Type: dtype.Float, Root: 0},
			{Collective: collective.Broadcast, Type: dtype.Float, Root: 1},
		}
	case stage == Together && backendName == result.MPI:
		// MPI's allreduce falls far short of the links even on a sound fabric. A ring does not.
		series = []plan.Series{{Collective: collective.SendRecv, Type: dtype.Float}}
	}
	for _, s := range series {
		tasks = append(tasks, measure.Task{Case: plan.Case{Series: s, Size: bytes}})
	}
	timed = len(tasks)
	if series[0] != allReduce {
		series = append(series, allReduce)
	}
	for _, s := range series {
		small := plan.Case{Series: s, Size: bytes / checkedShare}
		tasks = append(tasks, measure.Task{Case: small, FixedIterations: checkedOperations})
	}
	return tasks, timed
}

// patienceFor returns how long a set may make no progress before it is given up, given -T.
func patienceFor(deadline time.Duration, firstStart bool) time.Duration {
	const usual = 20 * time.Second
	switch {
	case firstStart:
		// NCCL loads its kernels at its first start, which can take a minute.
		// The set is given up just before the watchdog would end the whole job.
		return cmp.Or(deadline, 24*time.Hour) * 7 / 8
	case deadline == 0:
		return usual
	}
	return max(min(usual, deadline/4), deadline/6)
}

// observe measures each set on a communicator of its own. The observations are rank 0's.
func (l *Live) observe(bench *measure.Bench, round Round, firstStart bool) []Observation {
	groups := group.Of(bench.Size, round.Sets)
	comm, failures := connect(bench, groups, patienceFor(bench.Deadline, firstStart))
	tasks, timed := workOf(round.Stage, bench.Abilities.Backend, l.Bytes)
	for i := range tasks {
		tasks[i].Groups, tasks[i].Comm = groups, comm
	}
	outcomes := bench.Measure(tasks)
	bench.LearnTransports()
	if comm != nil {
		bench.Enter(&job.Phase{Name: "closing the communicator", SetUp: true})
		if err := comm.Close(); err != nil && !bench.Tolerant {
			bench.Fail(err)
		}
	}

	observations := make([]Observation, len(round.Sets))
	for set, ends := range round.Sets {
		observations[set] = Observation{Stage: round.Stage, Ends: ends}
	}
	for task, outcome := range outcomes {
		failures = append(failures, outcome.Failures...)
		for _, row := range outcome.Rows {
			observations[row.Group].add(row, task < timed)
		}
	}
	for _, failure := range failures {
		if failure.Fault != nil {
			observations[failure.Group].Wrong = failure.Fault.String()
		}
		// A rank that only ran out of patience was waiting for the one with the cause.
		if o := &observations[failure.Group]; o.Failure == "" || !strings.Contains(failure.Message, "did not finish") {
			o.Failure = bench.Where(failure.Rank) + ": " + failure.Message
		}
	}
	return observations
}

func (o *Observation) add(row result.Row, timed bool) {
	speed := *row.BusBW
	if len(o.Ends) == 1 { // a lone rank has no bus
		speed = *row.AlgBW
	}
	if speed *= row.Time / row.Best(); timed {
		o.BusBW = min(speed, cmp.Or(o.BusBW, speed))
	}
	if row.Fault != nil {
		o.Wrong = row.Fault.String()
	}
}

// connect returns no communicator for a set in which any rank failed to join. The failures are rank 0's.
func connect(bench *measure.Bench, groups *group.Groups, patience time.Duration) (comm backend.Comm, failures []measure.Failure) {
	var options backend.CommOptions
	if bench.Tolerant {
		options.Config = nccl.Config{Patience: job.ForSetUp(patience, slices.Max(groups.Sizes()))}
	}
	comm, err := bench.Connect(groups, options)
	var own string
	if err != nil {
		own = err.Error()
	}
	var broken []int
	for rank, message := range job.Collect(bench.Team, own) {
		if set, _ := groups.Find(rank); message != "" && set != nil {
			failures, broken = append(failures, measure.Failure{Group: set.Color, Rank: rank, Message: message}), append(broken, set.Color)
		}
	}
	broken = job.Share(bench.Team, broken)
	if set, _ := groups.Find(bench.Rank.Rank); comm != nil && slices.Contains(broken, set.Color) {
		_ = comm.Abort() // its set has failed already
		return nil, failures
	}
	return comm, failures
}
