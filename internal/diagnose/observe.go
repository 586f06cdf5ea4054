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

const (
	// A pair is given up after maxPatience, or a quarter of the job's deadline if that is less.
	maxPatience = 20 * time.Second
	// checkShare is the part of the size at which an operation runs only to be checked.
	checkShare = 16
)

// workOf returns a stage's cases. A set's speed is that of the slowest of the first timed ones.
func workOf(stage Stage, backendName string, bytes int64) (cases []plan.Case, timed int) {
	one := func(c *collective.Collective, root int, size int64) plan.Case {
		return plan.Case{Series: plan.Series{Collective: c, Type: dtype.Float, Root: root}, Size: size}
	}
	switch {
	case stage == Screen || stage == Retest:
		// One direction at a time is steadier than both, and shows a link that is bad only one way.
		return []plan.Case{one(collective.Broadcast, 0, bytes), one(collective.Broadcast, 1, bytes), one(collective.AllReduce, 0, bytes/checkShare)}, 2
	case stage == Together && backendName == result.MPI:
		// MPI's allreduce falls far short of the links even on a sound fabric. A ring does not.
		return []plan.Case{one(collective.SendRecv, 0, bytes), one(collective.AllReduce, 0, bytes/checkShare)}, 1
	}
	return []plan.Case{one(collective.AllReduce, 0, bytes)}, 1
}

// observe measures each set on a communicator of its own. The observations are rank 0's.
func (l *Live) observe(bench *measure.Bench, round Round) []Observation {
	groups := group.Of(bench.Size, round.Sets)
	comm, failures := connect(bench, groups)
	cases, timed := workOf(round.Stage, bench.Abilities.Backend, l.Bytes)
	var tasks []measure.Task
	for _, c := range cases {
		tasks = append(tasks, measure.Task{Case: c, Groups: groups, Comm: comm})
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
func connect(bench *measure.Bench, groups *group.Groups) (comm backend.Comm, failures []measure.Failure) {
	var options backend.CommOptions
	if bench.Tolerant {
		patience := min(maxPatience, cmp.Or(bench.Deadline/4, maxPatience))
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
