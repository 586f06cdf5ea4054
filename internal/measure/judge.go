package measure

import (
	"cmp"
	"math"
	"time"

	"ncclbench/internal/collective"
	"ncclbench/internal/plan/group"
	"ncclbench/internal/result"
)

// judge is rank 0's side of a measurement. On the other ranks it is nil, and has nothing to say.
type judge struct {
	method result.Method
	tasks  []judged
}

type judged struct {
	Task
	sampler
	// shapes and cpu have an entry for each group. A group that sits out has no shape.
	shapes []*collective.Shape
	cpu    [][]float64
}

// newJudge is given a function that says on which host a rank runs.
func newJudge(tasks []Task, method result.Method, overhead time.Duration, nodeOf func(rank int) int) *judge {
	j := &judge{method: method}
	for _, task := range tasks {
		groups := len(task.Groups.List)
		t := judged{Task: task, cpu: make([][]float64, groups), sampler: sampler{
			method:   &j.method,
			overhead: float64(micros(overhead)),
			fixed:    cmp.Or(task.FixedIterations, method.Iterations),
			// Each launch of a graph has a cost of its own, which nccl-tests spreads over a full batch.
			mayLengthen: method.GraphLaunches == 0 && !crossesHosts(task.Groups, nodeOf),
			warmUps:     make([]float64, groups),
			samples:     make([][]float64, groups),
		}}
		for _, group := range task.Groups.List {
			shape := task.Shape(len(group.Ranks))
			t.shapes = append(t.shapes, shape)
			t.idle = append(t.idle, shape == nil || task.DoesNothing(shape))
		}
		j.tasks = append(j.tasks, t)
	}
	return j
}

func crossesHosts(groups *group.Groups, nodeOf func(rank int) int) bool {
	for _, g := range groups.List {
		for _, rank := range g.Ranks {
			if nodeOf(rank) != nodeOf(g.Ranks[0]) {
				return true
			}
		}
	}
	return false
}

// hearWarmUps takes in each rank's record of one time for each task.
func (j *judge) hearWarmUps(records [][]byte) {
	for i := 0; j != nil && i < len(j.tasks); i++ {
		t := &j.tasks[i]
		for g, group := range t.Groups.List {
			if took := combine(records, i*floatBytes, group.Ranks, j.method.Across); !math.IsNaN(took) {
				t.warmUps[g] = took
			}
		}
	}
}

func (j *judge) orders() (orders []order) {
	for i := 0; j != nil && i < len(j.tasks); i++ {
		if j.tasks[i].stop != "" {
			continue
		}
		for _, o := range j.tasks[i].next() {
			o.Task = i
			orders = append(orders, o)
		}
	}
	return orders
}

// hear takes in each rank's record from runOrders.
func (j *judge) hear(orders []order, records [][]byte) {
	if j == nil {
		return
	}
	offset := 0
	eachBatch(orders, func(o order, _ bool) {
		t := &j.tasks[o.Task]
		for g, group := range t.Groups.List {
			wall := combine(records, offset, group.Ranks, j.method.Across)
			if math.IsNaN(wall) {
				t.samples[g] = nil
				continue
			}
			if j.method.CPUTime {
				kept := t.cpu[g][:len(t.samples[g])] // a restart drops these too
				t.cpu[g] = append(kept, combine(records, offset+floatBytes, group.Ranks, j.method.Across))
			}
			t.samples[g] = append(t.samples[g], wall)
		}
		offset += floatBytes
		if j.method.CPUTime {
			offset += floatBytes
		}
	})
}

// combine makes one time of those that ranks have at an offset in their records. It is NaN if any is.
func combine(records [][]byte, offset int, ranks []int, across result.Across) float64 {
	combined := result.CombinedTime{Across: across}
	for _, rank := range ranks {
		took := float64(floatAt(records[rank], offset))
		if math.IsNaN(took) {
			return took
		}
		combined.Add(took, 1)
	}
	return combined.Time
}

// tailIterations returns the length of each task's extra batch under -I, and otherwise nil.
func (j *judge) tailIterations() (lengths []int) {
	for i := 0; j != nil && j.method.Tail && i < len(j.tasks); i++ {
		lengths = append(lengths, j.tasks[i].tailIterations())
	}
	return lengths
}

// outcomes reads each rank's summaries, one for each task. stepsOf returns rank 0's steps in a task.
func (j *judge) outcomes(records [][]byte, stepsOf func(task int) []step) []Outcome {
	if j == nil {
		return nil
	}
	outcomes := make([]Outcome, len(j.tasks))
	summaries := make([]summary, len(records))
	for i := range j.tasks {
		for rank := range records {
			summaries[rank], records[rank] = readSummary(records[rank])
		}
		outcomes[i] = j.tasks[i].outcome(summaries, stepsOf(i))
	}
	return outcomes
}

func (t *judged) outcome(summaries []summary, steps []step) (outcome Outcome) {
	for g, group := range t.Groups.List {
		var failures []Failure
		var stalls []stall
		for _, rank := range group.Ranks {
			rare := summaries[rank].rare
			if rare == nil {
				continue
			}
			if rare.Failure != "" {
				failures = append(failures, Failure{Group: group.Color, Rank: rank, Message: rare.Failure, TimedOut: rare.TimedOut})
			}
			stalls = append(stalls, rare.Stalls...)
		}
		if failures != nil {
			failures[0].Fault, _ = firstWrongData(summaries, group.Ranks)
			outcome.Failures = append(outcome.Failures, failures...)
		} else if len(t.samples[g]) > 0 {
			row := t.row(g, summaries)
			outcome.Rows = append(outcome.Rows, row)
			outcome.Stalls = append(outcome.Stalls, mergeStalls(stalls, steps, row.String())...)
		}
	}
	return outcome
}
