package measure

import (
	"math"
	"time"

	"ncclbench/internal/result"
)

const (
	// drainEvery is how much work is queued before a wait shows the watchdog that it gets done.
	drainEvery = 200 * time.Millisecond
	// leadInFrom is the batch length from which operations are short enough for a cold start to show.
	leadInFrom = 10
)

// batch times iterations as nccl-tests does: from a barrier, by the host's clock,
// until the device is idle. It returns the microseconds of one operation, to
// finish and to be queued, or NaN if the rank has no work. Between its two
// readings of the clock it allocates nothing.
func (t *trial) batch(iterations int, stamped bool) (wall, cpu float32) {
	b, m := t.bench, &t.bench.Method
	t.enter(t.running)
	if m.GraphLaunches > 0 && t.graph.iterations != iterations {
		t.capture(iterations, func() { t.queue(iterations, math.MaxInt, false) })
	}
	// An estimate that is too low only makes the waits rarer.
	perDrain := int(drainEvery/max(1, t.quickest*time.Duration(m.Aggregate))) + 1
	// Other tasks have run since the last batch. nccl-tests, too, leads with one operation that it does not time.
	if iterations >= leadInFrom {
		t.launchAtStart()
		t.wait()
	}
	b.Barrier()

	started := time.Now()
	var untimed time.Duration
	if m.GraphLaunches > 0 {
		t.replay(m.GraphLaunches, perDrain/iterations+1)
	} else {
		untimed = t.queue(iterations, perDrain, stamped)
	}
	queued := time.Since(started) - untimed
	t.wait()
	took := time.Since(started) - untimed

	if !t.active {
		return float32(math.NaN()), float32(math.NaN())
	}
	operations := iterations * m.Aggregate * max(1, m.GraphLaunches)
	t.quickest = min(t.quickest, took/time.Duration(operations))
	return micros(max(took, 1)) / float32(operations), micros(queued) / float32(operations)
}

// queue launches the iterations, and returns the time in barriers that -z 3 leaves out.
func (t *trial) queue(iterations, perDrain int, stamped bool) (untimed time.Duration) {
	b, m := t.bench, &t.bench.Method
	// Short batches together cover the same slots as one batch of nccl-tests.
	slots := min(t.slots, int64(max(iterations, result.PeerIterations)*m.Aggregate))
	nothingBetween := !stamped && m.Aggregate == 1 && m.Blocking == result.NonBlocking
	for done := 0; done < iterations; {
		if nothingBetween {
			count := min(perDrain, iterations-done)
			t.launch(count, slots)
			done += count
		} else {
			if stamped && (done == 0 || m.Blocking == result.UntimedBarrier) {
				t.stamp(2 * done)
			}
			t.iteration(slots)
			if stamped {
				t.stamp(2*done + 1)
			}
			done++
		}
		if m.Blocking == result.UntimedBarrier {
			t.wait()
			arrived := time.Now()
			b.Barrier()
			untimed += time.Since(arrived)
		}
		if done%perDrain == 0 {
			t.wait()
		}
	}
	return untimed
}

// iteration launches one operation, or under -m several as one.
func (t *trial) iteration(slots int64) {
	m := &t.bench.Method
	if m.Aggregate > 1 && t.active {
		t.ok(t.task.Comm.Begin())
	}
	if m.Blocking == result.WaitAndBarrier || m.Blocking == result.WaitOnly {
		for range m.Aggregate {
			t.launch(1, slots)
			t.wait()
			if m.Blocking == result.WaitAndBarrier {
				t.bench.Barrier()
			}
		}
	} else {
		t.launch(m.Aggregate, slots)
	}
	if m.Aggregate > 1 && t.active {
		t.ok(t.task.Comm.End())
	}
}

// launch queues so many operations, each on the next of the first slots.
func (t *trial) launch(count int, slots int64) {
	for count > 0 && t.active {
		shifts := t.bench.shifts[:min(count, len(t.bench.shifts))]
		for i := range shifts {
			if t.nextSlot++; t.nextSlot >= slots {
				t.nextSlot = 0
			}
			shifts[i] = t.nextSlot * t.stride
		}
		t.ok(t.op.Launch(shifts))
		count -= len(shifts)
	}
}

var unshifted = []int64{0}

func (t *trial) launchAtStart() {
	if t.active {
		t.ok(t.op.Launch(unshifted))
	}
}

func (t *trial) wait() {
	if t.active && t.ok(t.task.Comm.Wait()) {
		t.bench.Tick()
	}
}

func (t *trial) stamp(index int) {
	if t.active {
		t.ok(t.bench.Device.Stamp(index))
	}
}

// timeEach runs one more batch with a stamp after every iteration. Stamps cost time, so it is no sample.
func (t *trial) timeEach(iterations int) {
	b := t.bench
	t.ok(b.Device.Stamps(2 * iterations))
	t.batch(iterations, true)
	for i := 0; i < iterations && t.active; i++ {
		from := 2*i - 1
		if i == 0 || b.Method.Blocking == result.UntimedBarrier {
			from = 2 * i
		}
		took, err := b.Device.Between(from, 2*i+1)
		t.ok(err)
		t.each = append(t.each, took/float32(b.Method.Aggregate))
	}
}
