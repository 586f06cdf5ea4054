package measure

import (
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"ncclbench/internal/backend"
	"ncclbench/internal/base/units"
	"ncclbench/internal/collective"
	"ncclbench/internal/dtype"
	"ncclbench/internal/format/text"
	"ncclbench/internal/job"
	"ncclbench/internal/job/exchange"
	"ncclbench/internal/job/watchdog"
	"ncclbench/internal/pattern"
	"ncclbench/internal/plan"
	"ncclbench/internal/plan/group"
	"ncclbench/internal/result"
)

// countingComm counts launches and where they land, and does nothing else.
type countingComm struct {
	backend.Comm
	shifts map[int64]int
}

func (c countingComm) Prepare(backend.Call) (backend.Op, error) {
	return backend.Op{Launch: func(shifts []int64) error {
		for _, shift := range shifts {
			c.shifts[shift]++
		}
		return nil
	}}, nil
}

func (countingComm) Begin() error { return nil }
func (countingComm) End() error   { return nil }

// idleDevice has always done its work.
type idleDevice struct{ backend.Device }

func (idleDevice) Mark([]backend.Comm) error { return nil }
func (idleDevice) Wait([]backend.Comm) error { return nil }

func TestBatchesRotateAndAllocateNothing(t *testing.T) {
	config := job.Config{
		Connect:  func() (exchange.Exchange, error) { return exchange.Alone, nil },
		Prepare:  func() (int, error) { return 1, nil },
		Watchdog: watchdog.Config{Conclude: func(err error, _ bool) error { return err }},
	}
	methods := []result.Method{
		{Aggregate: 1},
		{Aggregate: 2},
		{Aggregate: 300},
		{Aggregate: 2, Blocking: result.WaitAndBarrier},
	}
	job.Run(config, func(team *job.Team) error {
		for _, method := range methods {
			b := &Bench{Team: team, Device: idleDevice{}, Method: method, capacity: 400}
			comm := countingComm{shifts: map[int64]int{}}
			series := plan.Series{Collective: collective.AllReduce, Type: dtype.Float}
			task := Task{
				Case:   plan.Case{Series: series, Size: 100},
				Groups: group.Whole(1),
				Comm:   &comm,
			}
			trial := b.newTrial(task, nil)
			trial.run(600/method.Aggregate, false)
			if fmt.Sprint(comm.shifts) != "map[0:150 228:150 456:150 684:150]" {
				t.Errorf("with %+v, 600 operations ran at %v", method, comm.shifts)
			}
			allocations := testing.AllocsPerRun(10, func() { trial.run(100, false) })
			if allocations > 0 {
				t.Errorf("a batch made %g allocations", allocations)
			}
		}
		return nil
	})
}

// BenchmarkRankZero does all of rank 0's work in a default sweep, except waiting for a device or
// a network. It plans, makes the expected data, combines every rank's times, prints and saves.
func BenchmarkRankZero(b *testing.B) {
	collectives := []*collective.Collective{
		collective.AllReduce,
		collective.AllGather,
		collective.AllToAllV,
	}
	for _, c := range collectives {
		for _, ranks := range []int{1638, 16384} {
			b.Run(fmt.Sprint(c, "/", ranks), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					simulateSweep(b, c, ranks)
				}
			})
		}
	}
}

func simulateSweep(b *testing.B, c *collective.Collective, ranks int) {
	request := plan.Request{
		Collectives: []*collective.Collective{c},
		Method: result.Method{
			Aggregate:  1,
			Cycles:     1,
			Checks:     1,
			MaxSeconds: DefaultBudget(56),
		},
	}
	p, _ := request.Resolve(plan.NoVariables)
	groups := group.Whole(ranks)
	series, _, _ := p.Expand(plan.Abilities{}, groups.Sizes())
	var tasks []Task
	var source pattern.Source
	for _, c := range p.Cases(series[0], p.Sizes(units.GiB), groups.Sizes()) {
		tasks = append(tasks, Task{Case: c, Groups: groups})
		shape := c.Shape(ranks)
		_, expected := source.Regions(shape, shape.Layout(0), c.Type, c.Op, 0, 1)
		expected.Inverse()
	}

	random := rand.New(rand.NewPCG(1, 1))
	nodeOf := func(rank int) int { return rank / 8 }
	coord := newCoordinator(tasks, p.Method, 50*time.Microsecond, nodeOf)
	records := make([][]byte, ranks)
	// gathered lays out a record from each rank as MPI would.
	gathered := func(record []byte) [][]byte {
		all := make([]byte, 0, ranks*len(record))
		for rank := range records {
			all = append(all, record...)
			records[rank] = all[rank*len(record):]
		}
		return records
	}
	timeOf := func(task int) float32 {
		return (20 + float32(tasks[task].Size)/1e5) * (1 + random.Float32()/5)
	}
	var warmUps []byte
	for task := range tasks {
		warmUps = appendFloat(warmUps, timeOf(task))
	}
	coord.addWarmUps(gathered(warmUps))
	for orders := coord.orders(); orders != nil; orders = coord.orders() {
		var times []byte
		eachBatch(orders, func(o order, _ bool) { times = appendFloat(times, timeOf(o.Task)) })
		coord.addTimes(orders, gathered(times))
	}
	var summaries []byte
	for range tasks {
		summaries = summary{firstCall: 100, median: 20 + random.Float32()}.appendTo(summaries)
	}
	run := &result.Run{Method: p.Method, Ranks: make([]result.Rank, ranks)}
	for rank := range run.Ranks {
		run.Ranks[rank] = result.Rank{
			Rank: rank,
			Node: nodeOf(rank),
			Host: fmt.Sprint("node", nodeOf(rank)),
			GPU:  &result.GPU{UUID: fmt.Sprint(rank)},
		}
	}
	for _, outcome := range coord.outcomes(gathered(summaries), func(int) []step { return nil }) {
		run.Results = append(run.Results, outcome.Rows...)
	}
	for _, format := range []string{"table", "json"} {
		if err := text.ShowAll(format, io.Discard, []*result.Run{run}); err != nil {
			b.Fatal(err)
		}
	}
}
