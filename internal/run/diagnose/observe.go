package diagnose

import (
	"cmp"
	"slices"
	"time"

	"ncclbench/internal/backend"
	"ncclbench/internal/collective"
	"ncclbench/internal/dtype"
	"ncclbench/internal/job"
	"ncclbench/internal/job/watchdog"
	"ncclbench/internal/measure"
	"ncclbench/internal/plan"
	"ncclbench/internal/plan/group"
	"ncclbench/internal/result"
	"ncclbench/internal/session"
	"ncclbench/internal/verdict/diagnosis"
)

// Rare corruption shows only in many operations. So each round also checks
// checkedOperations of each collective, at 1/checkedShare of the size.
const (
	checkedOperations = 128
	checkedShare      = 64
)

// workOf returns a stage's tasks. A set's speed is that of the slowest of the first timed ones.
func workOf(stage diagnosis.Stage, backendName string, bytes int64) (tasks []measure.Task, timed int) {
	allReduce := plan.Series{Collective: collective.AllReduce, Type: dtype.Float}
	series := []plan.Series{allReduce}
	switch {
	case stage == diagnosis.Screen || stage == diagnosis.Retest:
		// One direction at a time is steadier than both, and shows a link that is bad only one way.
		series = []plan.Series{
			{Collective: collective.Broadcast, Type: dtype.Float, Root: 0},
			{Collective: collective.Broadcast, Type: dtype.Float, Root: 1},
		}
	case stage == diagnosis.Together && backendName == result.MPI:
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

// observer is one rank's part in the rounds of a scan.
type observer struct {
	rank  *session.Rank
	bench *measure.Bench
	bytes int64
	// started is set once the library has made its first communicator.
	started bool
}

// observe measures each set on a communicator of its own. The observations are rank 0's.
func (o *observer) observe(round diagnosis.Round) []diagnosis.Observation {
	bench := o.bench
	groups := group.Of(bench.Team.Size, round.Sets)
	comm, failures := connect(bench, groups, patienceFor(o.rank.Deadline, !o.started))
	o.started = true
	tasks, timed := workOf(round.Stage, o.rank.Abilities.Backend, o.bytes)
	for i := range tasks {
		tasks[i].Groups, tasks[i].Comm = groups, comm
	}
	outcomes := bench.Measure(tasks)
	o.rank.LearnTransports()
	if comm != nil {
		bench.Team.Enter(&job.Phase{Name: "closing the communicator", SetUp: true})
		if err := comm.Close(); err != nil && !bench.Tolerant {
			bench.Team.Fail(err)
		}
	}

	observations := make([]diagnosis.Observation, len(round.Sets))
	for set, ends := range round.Sets {
		observations[set] = diagnosis.Observation{Stage: round.Stage, Ends: ends}
	}
	for task, outcome := range outcomes {
		failures = append(failures, outcome.Failures...)
		for _, row := range outcome.Rows {
			addRow(&observations[row.Group], row, task < timed)
		}
	}
	for _, failure := range failures {
		if failure.Fault != nil {
			observations[failure.Group].Wrong = failure.Fault.String()
		}
		// A rank that only ran out of patience was waiting for the one with the cause.
		if set := &observations[failure.Group]; set.Failure == "" || !failure.TimedOut {
			set.Failure = bench.Team.Where(failure.Rank) + ": " + failure.Message
		}
	}
	return observations
}

func addRow(o *diagnosis.Observation, row result.Row, timed bool) {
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
		options.Patience = watchdog.ForSetUp(patience, slices.Max(groups.Sizes()))
	}
	comm, err := bench.Connect(groups, options)
	var own *measure.Failure
	if err != nil {
		own = &measure.Failure{Rank: bench.Team.Rank, Message: err.Error(), TimedOut: backend.IsTimeout(err)}
	}
	var broken []int
	for rank, failure := range job.Collect(bench.Team, own) {
		if set, _ := groups.Find(rank); failure != nil && set != nil {
			failure.Group = set.Color
			failures = append(failures, *failure)
			broken = append(broken, set.Color)
		}
	}
	broken = job.Share(bench.Team, broken)
	if set, _ := groups.Find(bench.Team.Rank); comm != nil && slices.Contains(broken, set.Color) {
		_ = comm.Abort() // its set has failed already
		return nil, failures
	}
	return comm, failures
}
