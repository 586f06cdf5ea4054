package measure

import (
	"math"
	"time"

	"ncclbench/internal/collective"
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

func newJudge(tasks []Task, method result.Method, overhead time.Duration) *judge {
	j := &judge{method: method}
	for _, task := range tasks {
		groups := len(task.Groups.List)
		t := judged{Task: task, cpu: make([][]float64, groups), sampler: sampler{
			method: &j.method, overhead: float64(micros(overhead)), doesNothing: true, samples: make([][]float64, groups),
		}}
		for _, group := range task.Groups.List {
			shape := task.Shape(len(group.Ranks))
			t.shapes = append(t.shapes, shape)
			t.doesNothing = t.doesNothing && (shape == nil || task.DoesNothing(shape))
		}
		j.tasks = append(j.tasks, t)
	}
	return j
}

func (j *judge) orders() (orders []order) {
	if j == nil {
		return nil
	}
	for i := range j.tasks {
		if t := &j.tasks[i]; t.stop == "" {
			if batches := t.next(); batches > 0 {
				orders = append(orders, order{Task: i, Iterations: t.iterations, Batches: batches})
			}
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
	eachBatch(orders, func(o order) {
		t := &j.tasks[o.Task]
		for g, group := range t.Groups.List {
			wall := combine(records, offset, group.Ranks, j.method.Across)
			if math.IsNaN(wall) {
				t.samples[g] = nil
				continue
			}
			t.cpu[g], t.samples[g] = t.cpu[g][:min(len(t.cpu[g]), len(t.samples[g]))], append(t.samples[g], wall)
			if j.method.CPUTime {
				t.cpu[g] = append(t.cpu[g], combine(records, offset+4, group.Ranks, j.method.Across))
			}
		}
		if offset += 4; j.method.CPUTime {
			offset += 4
		}
	})
}

// combine makes one time of those that ranks have at an offset in their records. It is NaN if any is.
func combine(records [][]byte, offset int, ranks []int, across result.Across) float64 {
	least, most, sum := math.Inf(1), 0.0, 0.0
	for _, rank := range ranks {
		value := float64(floatAt(records[rank], offset))
		least, most, sum = min(least, value), max(most, value), sum+value
	}
	switch {
	case across == result.MeanRank || math.IsNaN(sum):
		return sum / float64(len(ranks))
	case across == result.FirstRank:
		return float64(floatAt(records[ranks[0]], offset))
	case across == result.Fastest:
		return least
	}
	return most
}

// tailIterations returns the length of each task's extra batch under -I, and otherwise nil.
func (j *judge) tailIterations() (lengths []int) {
	for i := 0; j != nil && j.method.Tail && i < len(j.tasks); i++ {
		lengths = append(lengths, j.tasks[i].tailIterations())
	}
	return lengths
}

// outcomes reads each rank's summaries, one for each task.
func (j *judge) outcomes(records [][]byte, hostOf func(rank int) string) []Outcome {
	if j == nil {
		return nil
	}
	outcomes := make([]Outcome, len(j.tasks))
	summaries := make([]summary, len(records))
	for i := range j.tasks {
		t := &j.tasks[i]
		for rank := range records {
			summaries[rank], records[rank] = readSummary(records[rank])
		}
		for g, group := range t.Groups.List {
			failed := false
			for _, rank := range group.Ranks {
				if rare := summaries[rank].rare; rare != nil && rare.Failure != "" {
					outcomes[i].Failures, failed = append(outcomes[i].Failures, Failure{group.Color, rank, rare.Failure}), true
				}
			}
			if !failed && len(t.samples[g]) > 0 {
				outcomes[i].Rows = append(outcomes[i].Rows, t.row(g, summaries, hostOf))
			}
		}
	}
	return outcomes
}
