package measure

import "time"

// graph is a batch of iterations, captured for -G.
type graph struct {
	iterations   int
	replay, free func() error
}

func (t *trial) capture(iterations int, queue func()) {
	t.dropGraph()
	t.graph.iterations = iterations
	if t.active {
		var err error
		t.graph.replay, t.graph.free, err = t.bench.Device.Capture(queue)
		t.ok(err)
	}
}

// dropGraph waits for the other ranks first: to free a graph may wait for the whole device.
func (t *trial) dropGraph() {
	if t.graph.iterations == 0 {
		return
	}
	t.bench.Barrier()
	if t.graph.free != nil {
		t.ok(t.graph.free())
	}
	t.graph = graph{}
}

func (t *trial) replay(times, perDrain int) {
	for launch := 1; launch <= times && t.active; launch++ {
		t.ok(t.graph.replay())
		if launch%perDrain == 0 {
			t.wait()
		}
	}
}

// onceInGraph is once, by the path that -G times.
func (t *trial) onceInGraph() time.Duration {
	t.enter(t.starting)
	started := time.Now()
	t.capture(1, func() { t.launchAtStart() })
	t.bench.Barrier()
	t.replay(1, 1)
	took := time.Since(started)
	t.dropGraph()
	return took
}
