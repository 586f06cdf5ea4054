package measure

import (
	"fmt"
	"time"

	"ncclbench/internal/backend"
	"ncclbench/internal/collective"
	"ncclbench/internal/job"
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
	samples []float64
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

func micros(d time.Duration) float32 { return float32(float64(d) / float64(time.Microsecond)) }
