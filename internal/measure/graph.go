package measure

import "math"

// graph is queued work that has been captured, so that one call replays it.
type graph struct {
	replay, free func() error
}

// graphs hold one batch for -G.
type graphs struct {
	iterations int
	// The final launch replays the graph named last, whose operations can be checked.
	// Earlier launches replay the graph named surplus, which has only surplus operations.
	surplus, last graph
}

// captureGraphs captures a batch of the given length, unless the graphs already have that length.
func (t *trial) captureGraphs(iterations int) {
	if t.graphs.iterations == iterations {
		return
	}
	t.dropGraphs()
	t.graphs.iterations = iterations
	m := &t.bench.Method
	cursor := t.slots.cursorFor(iterations * m.Aggregate)
	t.graphs.last = t.capture(iterations, cursor)
	if m.GraphLaunches > 1 {
		cursor.surplus = iterations * m.Aggregate
		t.graphs.surplus = t.capture(iterations, cursor)
	}
}

func (t *trial) capture(iterations int, cursor cursor) (g graph) {
	if t.active {
		t.cursor = cursor
		var err error
		const stamped = false
		queue := func() { t.queue(iterations, math.MaxInt, stamped) }
		g.replay, g.free, err = t.bench.Device.Capture(queue)
		t.ok(err)
	}
	return g
}

// dropGraphs frees the graphs. It first waits for the other ranks,
// because freeing a graph may wait for the whole device.
func (t *trial) dropGraphs() {
	if t.graphs.iterations == 0 {
		return
	}
	t.bench.Team.Barrier()
	for _, g := range []graph{t.graphs.surplus, t.graphs.last} {
		if g.free != nil {
			t.ok(g.free())
		}
	}
	t.graphs = graphs{}
}

// replay launches the graphs as often as -G says.
func (t *trial) replay(launchesPerMarker int) {
	for launch := 1; launch < t.bench.Method.GraphLaunches && t.active; launch++ {
		t.ok(t.graphs.surplus.replay())
		if launch%launchesPerMarker == 0 {
			t.mark()
		}
	}
	if t.active {
		t.ok(t.graphs.last.replay())
	}
}
