// Package sweep runs a plan: every series at every size, on one communicator and one pair of buffers.
package sweep

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"ncclbench/internal/backend"
	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/ncclversion"
	"ncclbench/internal/base/units"
	"ncclbench/internal/collective"
	"ncclbench/internal/job"
	"ncclbench/internal/measure"
	"ncclbench/internal/plan"
	"ncclbench/internal/plan/group"
	"ncclbench/internal/result"
	"ncclbench/internal/session"
	"ncclbench/internal/verdict/gate"
)

// Sizes are measured in blocks, whose samples are interleaved. A block should
// be long enough to spread them over time, and short enough that rows keep coming.
const (
	firstBlockBytes = units.MiB
	blockTime       = time.Second
	maxBlockCases   = 64
	// callsPerCase is about how many operations a large case takes.
	callsPerCase = 4
)

// Options are a sweep's settings beyond its plan.
type Options struct {
	ReportMemory bool
	// Then, if set, measures more on the same communicator and buffers, whose size it is given. It returns rank 0's verdict.
	Then func(rank *session.Rank, bench *measure.Bench, comm backend.Comm, bytes int64) error
}

type sweeper struct {
	rank   *session.Rank
	bench  *measure.Bench
	plan   *plan.Plan
	groups *group.Groups
	comm   backend.Comm
	series []plan.Series
	sizes  []int64
	gate   gate.Gate
	// stalls are those that a soak has not yet taken over.
	stalls []result.Stall
	// newConnections is set until the first rows of a collective, which may open some.
	newConnections bool
}

// Run is one rank's part in a sweep.
func Run(rank *session.Rank, p *plan.Plan, options Options) error {
	s := &sweeper{
		rank: rank, bench: rank.NewBench(p.Method), plan: p,
		groups: p.Split.Apply(rank.Team.Seats(), rank.Team.Threads),
	}
	var skipped []result.Skip
	var err error
	if s.series, skipped, err = p.Expand(rank.Abilities, s.groups.Sizes()); err != nil {
		return job.InStep(err) // every rank has found the same
	}
	if p.Method.GraphLaunches > 0 && rank.Team.Threads > 1 && rank.MostSharers > 1 {
		return job.InStep(exit.Usagef("-G deadlocks when ranks of one process share a GPU; use mpirun with one rank a process"))
	}
	for _, note := range p.Notes {
		s.rank.Note(note)
	}

	memory := gauge{bench: s.bench, on: options.ReportMemory}
	memory.read()
	s.comm, _ = s.bench.Connect(s.groups, s.commOptions()) // an error has ended the job
	memory.read()
	if err := s.allocate(); err != nil {
		return job.InStep(err)
	}
	memory.read()
	s.describe(skipped)

	if p.Duration > 0 {
		s.soak()
	} else {
		s.repeat()
	}
	memory.read()
	memory.record()
	verdict := s.gate.Verdict()
	if options.Then != nil {
		verdict = errors.Join(verdict, options.Then(rank, s.bench, s.comm, slices.Max(s.sizes)))
	}
	return job.InStep(verdict)
}

func (s *sweeper) commOptions() backend.CommOptions {
	options := backend.CommOptions{CTAPolicy: s.bench.Method.CTAPolicy, PerThread: s.bench.Method.ParallelInit}
	// nccl-tests' sendrecv makes the same promise, which lets NCCL give each of the two more channels.
	onlySendRecv := slices.Equal(s.plan.Collectives, []*collective.Collective{collective.SendRecv})
	if onlySendRecv && s.rank.Abilities.NCCL >= ncclversion.WithMaxP2PPeers {
		options.MaxPeers = 2
	}
	return options
}

func (s *sweeper) allocate() error {
	room, who := s.bench.Room()
	sizes, buffer, note, err := s.plan.Fit(room, who, s.groups.Sizes())
	if err != nil {
		return err
	}
	if note != "" {
		s.rank.Note(note)
		s.bench.Method.MinBytes, s.bench.Method.MaxBytes = sizes[0], room
	}
	s.sizes = sizes
	s.bench.Allocate(buffer, room, s.comm)
	return nil
}

// describe completes the method, and records all that is known before the first row.
func (s *sweeper) describe(skipped []result.Skip) {
	if s.bench.Method.Iterations == 0 {
		s.bench.Method.MaxSeconds = cmp.Or(s.bench.Method.MaxSeconds, measure.DefaultBudget(2*len(s.series)*len(s.sizes)))
	}
	s.rank.Record(func(run *result.Run) {
		run.Method, run.Skipped, run.Ranks = s.bench.Method, skipped, slices.Clone(run.Ranks)
		for _, g := range s.groups.List {
			for _, rank := range g.Ranks {
				run.Ranks[rank].Group = g.Color
			}
		}
		s.gate = gate.New(run)
	})
}

// repeat runs the cycles of -N. Wrong data ends them, since no later cycle could change the verdict.
func (s *sweeper) repeat() {
	for cycle := 0; cycle < s.bench.Method.Cycles || s.bench.Method.Cycles == 0; cycle++ {
		s.cycle(cycle, s.rank.Add)
		if job.Share(s.rank.Team, s.gate.SawWrongData()) {
			return
		}
	}
}

// cycle measures every series once, and passes the rows to deliver on rank 0.
func (s *sweeper) cycle(number int, deliver func([]result.Row)) {
	for i, series := range s.series {
		s.newConnections = number == 0 && (i == 0 || s.series[i-1].Collective != series.Collective)
		var all []result.Row
		for cases := s.plan.Cases(series, s.sizes, s.groups.Sizes()); len(cases) > 0; {
			length := job.Share(s.rank.Team, blockLength(cases, all, s.bench.Method))
			rows := s.block(cases[:length], number)
			if s.rank.Team.Rank == 0 {
				all = append(all, rows...)
				deliver(rows)
			}
			cases = cases[length:]
		}
		if s.rank.Team.Rank == 0 {
			s.gate.Judge(all)
		}
	}
}

// block returns the cases' rows by size, then group, then placement.
func (s *sweeper) block(cases []plan.Case, cycle int) (rows []result.Row) {
	tasks := make([]measure.Task, len(cases))
	for i, c := range cases {
		tasks[i] = measure.Task{Case: c, Groups: s.groups, Comm: s.comm}
	}
	start := 0
	for i, outcome := range s.bench.Measure(tasks) {
		if !cases[i].InPlace {
			start = len(rows)
		}
		rows = append(rows, outcome.Rows...)
		s.stalls = append(s.stalls, outcome.Stalls...)
		slices.SortStableFunc(rows[start:], func(a, b result.Row) int { return a.Group - b.Group })
	}
	for i := range rows {
		rows[i].Cycle = cycle
	}
	if s.newConnections {
		s.rank.LearnTransports()
	}
	return rows
}

// blockLength returns how many of the cases to measure next, given the series' rows so far.
// It never parts a size's two placements.
func blockLength(cases []plan.Case, done []result.Row, m result.Method) int {
	// A fixed count has one batch, so nothing to interleave; and nothing bounds how long its batches are.
	alone := m.Iterations > 0 || m.Aggregate > 1 || m.GraphLaunches > 0
	var microsPerByte float64
	for _, row := range done[max(0, len(done)-2):] {
		microsPerByte = max(microsPerByte, row.Time/float64(max(1, row.Bytes)))
	}
	var expected float64
	for i, c := range cases {
		expected += max(1e6*m.MaxSeconds, callsPerCase*microsPerByte*float64(c.Size))
		full := alone || i >= maxBlockCases || expected > float64(blockTime.Microseconds()) || done == nil && c.Size > firstBlockBytes
		if full && i > 0 && !c.InPlace {
			return i
		}
	}
	return len(cases)
}
