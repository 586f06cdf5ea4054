package measure

import (
	"encoding/binary"
	"math"
)

// order asks every rank for batches of one task.
type order struct {
	Task, Iterations, Batches int
}

// runOrders takes one batch of each order in turn, and returns the times in the
// order they were taken, each followed by its CPU time under -C.
func runOrders(trials []*trial, orders []order) (times []byte) {
	eachBatch(orders, func(o order) {
		t := trials[o.Task]
		wall, cpu := t.batch(o.Iterations, false)
		if t.sampled != o.Iterations {
			t.sampled, t.samples = o.Iterations, nil
		}
		t.samples = append(t.samples, float64(wall))
		times = appendFloat(times, wall)
		if t.bench.Method.CPUTime {
			times = appendFloat(times, cpu)
		}
	})
	return times
}

func eachBatch(orders []order, run func(order)) {
	for pass, more := 0, true; more; pass++ {
		more = false
		for _, o := range orders {
			if pass < o.Batches {
				run(o)
				more = true
			}
		}
	}
}

func appendFloat(record []byte, value float32) []byte {
	return binary.LittleEndian.AppendUint32(record, math.Float32bits(value))
}

func floatAt(record []byte, offset int) float32 {
	return math.Float32frombits(binary.LittleEndian.Uint32(record[offset:]))
}
