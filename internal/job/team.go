package job

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"sync/atomic"

	"ncclbench/internal/exit"
	"ncclbench/internal/native"
)

// Team is one rank's handle on all the ranks. Every rank must make the same
// exchanges in the same order. They return no error: a failure ends the job.
type Team struct {
	*Job
	Rank, Size int
	// Thread is the rank's place in its process. Only thread 0 calls MPI.
	Thread int

	progress *progress
}

// Phase is what a rank is doing, for the message if it gets no further.
type Phase struct {
	Name string
	// SetUp marks work that takes longer the more ranks there are, and so gets more time.
	SetUp bool
	// last is set once other processes may have exited in good order.
	last bool
}

// Enter records a new phase, which counts as progress.
func (t *Team) Enter(phase *Phase) {
	t.progress.phase.Store(phase)
	t.Tick()
}

// Tick tells the watchdog that the rank has made progress.
func (t *Team) Tick() { t.progress.ticks.Add(1) }

// Fail ends the whole job because of this rank's error. It does not return.
func (t *Team) Fail(err error) {
	fault := exit.From(err)
	fault.Message = fmt.Sprintf("%s, while %s: %s", t.Where(t.Rank), t.progress.phase.Load().Name, fault.Message)
	t.watch.raise(event{Fault: fault})
}

func (t *Team) must(err error) {
	if err != nil {
		t.Fail(err)
	}
}

// threadBarrier spins, since a thread that slept would start its timed batch late.
type threadBarrier struct {
	arrived    atomic.Int32
	generation atomic.Uint32
}

func (t *Team) meetThreads() {
	if t.Threads == 1 {
		return
	}
	b := &t.barrier
	generation := b.generation.Load()
	if int(b.arrived.Add(1)) == t.Threads {
		b.arrived.Store(0)
		b.generation.Add(1)
	}
	for b.generation.Load() == generation {
		native.Yield()
	}
}

// Once runs action on thread 0 while the process's other threads wait.
func (t *Team) Once(action func()) {
	t.meetThreads()
	if t.Thread == 0 {
		action()
	}
	t.meetThreads()
}

// exchange runs an MPI step between the threads' barriers.
func (t *Team) exchange(step func() error) {
	t.progress.waiting.Store(true)
	t.Once(func() { t.must(step()) })
	t.progress.waiting.Store(false)
	t.Tick()
}

// Barrier waits for every rank. It allocates nothing.
func (t *Team) Barrier() {
	t.exchange(func() error {
		if t.World == nil {
			return nil
		}
		return t.World.Barrier()
	})
}

// Gather returns every rank's record on rank 0, and nil elsewhere.
func (t *Team) Gather(record []byte) (records [][]byte) {
	t.slots[t.Thread] = record
	t.exchange(func() (err error) {
		packed := [][]byte{nil}
		for _, slot := range t.slots {
			packed[0] = append(binary.LittleEndian.AppendUint32(packed[0], uint32(len(slot))), slot...)
		}
		if t.World != nil {
			packed, err = t.World.Gatherv(packed[0])
		}
		for _, rest := range packed {
			for len(rest) > 0 {
				end := 4 + binary.LittleEndian.Uint32(rest)
				records, rest = append(records, rest[4:end]), rest[end:]
			}
		}
		return err
	})
	return records
}

// Broadcast returns rank 0's record, which must not be changed.
func (t *Team) Broadcast(record []byte) []byte {
	return t.distribute(func() ([]byte, error) {
		if t.World == nil {
			return record, nil
		}
		return t.World.Broadcast(record)
	})
}

// Allgather returns every rank's record, all of one length, which must not be changed.
func (t *Team) Allgather(record []byte) []byte {
	t.slots[t.Thread] = record
	return t.distribute(func() ([]byte, error) {
		if t.World == nil {
			return bytes.Join(t.slots, nil), nil
		}
		return t.World.Allgather(bytes.Join(t.slots, nil))
	})
}

// distribute hands every thread what thread 0 receives.
func (t *Team) distribute(receive func() ([]byte, error)) []byte {
	t.exchange(func() (err error) {
		t.slots[0], err = receive()
		return err
	})
	defer t.meetThreads() // before thread 0 uses its slot again
	return t.slots[0]
}

// Collect returns every rank's value on rank 0, and nil elsewhere.
func Collect[T any](t *Team, value T) []T { return decodeAll[T](t, t.Gather(encode(value))) }

// Share returns rank 0's value on every rank.
func Share[T any](t *Team, value T) (shared T) {
	t.must(json.Unmarshal(t.Broadcast(encode(value)), &shared))
	return shared
}

func encode(value any) []byte {
	record, err := json.Marshal(value)
	if err != nil {
		panic(err) // only a type that cannot be exchanged gets here
	}
	return record
}

func decodeAll[T any](t *Team, records [][]byte) []T {
	if records == nil {
		return nil
	}
	values := make([]T, len(records))
	for i, record := range records {
		t.must(json.Unmarshal(record, &values[i]))
	}
	return values
}

// Conduct runs lead on rank 0. Each question that it asks is served by every
// rank together, and rank 0's answer comes back to it.
func Conduct[Q, A any](t *Team, lead func(ask func(Q) A), serve func(Q) A) {
	if t.Rank == 0 {
		lead(func(question Q) A { return serve(*Share(t, &question)) })
		Share[*Q](t, nil)
		return
	}
	for question := Share[*Q](t, nil); question != nil; question = Share[*Q](t, nil) {
		serve(*question)
	}
}
