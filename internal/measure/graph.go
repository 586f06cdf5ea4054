package measure

import "math"

// graph is queued work that has been captured, so that one call replays it.
type graph struct {
	replay, free func() error
}

// graphs hold one batch for -G.
type graphs struct {
	iterations int
	// The last launch replays last, whose operations can be checked. The launches
	// before it replay surplus, whose operations are all surplus ones.
	surplus, last graph
}

// captureGraphs captures a batch of so many iterations, unless that is what the graphs hold.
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
		g.replay, g.free, err = t.bench.Device.Capture(func() { t.queue(iterations, math.MaxInt, false) })
		t.ok(err)
	}
	return g
}

// dropGraphs waits for the other ranks first: to free a graph may wait for the whole device.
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
