package measure

import (
	"fmt"
	"time"

	"ncclbench/internal/backend"
	"ncclbench/internal/collective"
	"ncclbench/internal/job"
	"ncclbench/internal/native"
	"ncclbench/internal/pattern"
	"ncclbench/internal/result"
	"ncclbench/internal/units"
)

// trial is one rank's part in a task. A rank that has none, or whose
// communicator is lost, runs the same steps with nothing in them, so that it meets every barrier.
type trial struct {
	bench *Bench
	task  Task
	call  backend.Call
	op    backend.Op
	// active is set while the rank has work in the task.
	active bool
	// lost holds the error of each communicator that has failed in this measurement.
	lost map[backend.Comm]error

	starting, running *job.Phase
	// Operations move through slots of stride bytes, so that caches do not flatter them.
	stride, slots, nextSlot int64
	// quickest is the least time that one iteration has taken here.
	quickest time.Duration
	graph    graph

	firstCall float32
	// samples are those of batches of sampled iterations.
	samples []float32
	sampled int
	wrong   int64
	fault   *result.Fault
	choice  *result.Choice
	each    []float32
}

func (b *Bench) newTrial(task Task, lost map[backend.Comm]error) *trial {
	name := fmt.Sprintf("%s, %s %s", task.Name(), units.Bytes(task.Size), task.Placement())
	t := &trial{
		bench: b, task: task, lost: lost, slots: 1,
		// NCCL opens connections in the first call that needs them.
		starting: &job.Phase{Name: "warming up and checking " + name, SetUp: true},
		running:  &job.Phase{Name: "timing " + name},
	}
	b.Enter(t.starting)
	own, place := task.Groups.Find(b.Rank.Rank)
	var shape *collective.Shape
	if own != nil && task.Comm != nil {
		shape = task.Shape(len(own.Ranks))
	}
	if t.active = shape != nil && lost[task.Comm] == nil; !t.active {
		return t
	}
	skip := b.Method.Unalign * task.Type.Size()
	t.call = backend.Call{
		Shape: shape, Layout: shape.Layout(place), Type: task.Type, Op: task.Op, Rank: place,
		Send: b.send.Add(skip), Recv: b.recv.Add(skip), InPlace: task.InPlace,
	}
	if task.WithinWorld {
		t.call.Peers = own.Ranks
	}
	if t.stride = shape.Bytes; t.stride > 0 {
		t.slots = b.capacity / t.stride
	}
	var err error
	t.op, err = task.Comm.Prepare(t.call)
	t.ok(err)
	return t
}

// ok reports whether err is nil. Otherwise it ends the job or, on a tolerant bench, the communicator.
func (t *trial) ok(err error) bool {
	if err == nil {
		return true
	}
	if !t.bench.Tolerant {
		t.bench.Fail(err)
	}
	if t.lost[t.task.Comm] == nil {
		t.lost[t.task.Comm] = err
		_ = t.task.Comm.Abort() // the first error is the one to report
	}
	t.active = false
	return false
}

// enter starts a step of the trial, and notices if another trial has lost its communicator.
func (t *trial) enter(phase *job.Phase) {
	t.bench.Enter(phase)
	t.active = t.active && t.lost[t.task.Comm] == nil
}

// once runs one plain operation on the start of the buffers, and returns its time.
func (t *trial) once() time.Duration {
	t.enter(t.starting)
	t.bench.Barrier()
	started := time.Now()
	t.launchAtStart()
	t.wait()
	return time.Since(started)
}

// warmAndCheck makes the untimed calls. Those that are checked count as warm-ups too.
func (t *trial) warmAndCheck() {
	m := t.bench.Method
	for call := range max(1, m.Checks, m.Warmups) {
		run := t.once
		if m.GraphLaunches > 0 && call < m.Checks {
			run = t.onceInGraph
		}
		var took time.Duration
		if call < m.Checks {
			took = t.check(run)
		} else {
			took = run()
		}
		if call == 0 {
			t.firstCall, t.quickest = micros(took), took
		}
	}
	// With no short batch to learn from, the first call, which may have opened connections, would pass for typical.
	if m.Iterations > 0 || m.GraphLaunches > 0 {
		t.quickest = min(t.quickest, t.once())
	}
}

// check runs an operation on fresh data, and holds its output against what it must be.
func (t *trial) check(run func() time.Duration) time.Duration {
	b, device := t.bench, t.bench.Device
	b.seed++
	if !t.active || !t.task.Checkable() || t.wrong > 0 {
		return run()
	}
	input, expected := b.source.Regions(t.call.Shape, t.call.Layout, t.task.Type, t.task.Op, t.call.Rank, b.seed)
	if !covers(t.op.Input, input, t.op.Output, expected) {
		t.ok(device.Fill(t.op.Output, expected.Inverse()))
	}
	t.ok(device.Fill(t.op.Input, input))
	took := run()
	if !t.active {
		return took
	}
	if mismatch, err := device.Compare(t.op.Output, expected); t.ok(err) && mismatch.Wrong > 0 {
		t.describe(mismatch, expected)
	}
	return took
}

// covers reports whether writing the input overwrites all of the output.
func covers(inputAt native.Address, input pattern.Region, outputAt native.Address, output pattern.Region) bool {
	return inputAt <= outputAt && outputAt.Add(output.Bytes()) <= inputAt.Add(input.Bytes())
}

func (t *trial) describe(mismatch pattern.Mismatch, expected pattern.Region) {
	b, kind := t.bench, t.task.Type
	actual := make([]byte, kind.Size())
	t.ok(b.Device.Read(t.op.Output.Add(mismatch.First), actual))
	t.wrong, t.fault = mismatch.Wrong, &result.Fault{
		Rank: b.Rank.Rank, Offset: mismatch.First, Element: mismatch.First / kind.Size(),
		Expected: kind.Format(expected.Element(mismatch.First)), Actual: kind.Format(kind.Load(actual)),
	}
}

func micros(d time.Duration) float32 { return float32(float64(d) / float64(time.Microsecond)) }
