package job

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"time"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/job/watchdog"
	"ncclbench/internal/native"
	"ncclbench/internal/plan/roster"
)

// Team is one rank's handle on all the ranks. Every rank must make the same
// exchanges in the same order. They return no error: a failure ends the job.
type Team struct {
	roster.Roster
	Rank, Size int
	// Process is the number of the rank's process, and Thread is the rank's place in that process.
	// Only thread 0 talks to other processes.
	Process, Thread int

	job      *job
	progress *watchdog.Progress
}

func (j *job) newTeam(thread int) *Team {
	process := j.exchange.Index()
	return &Team{
		Roster:   j.roster,
		Rank:     process*j.roster.Threads + thread,
		Size:     j.roster.Ranks(),
		Process:  process,
		Thread:   thread,
		job:      j,
		progress: j.watchdog.Progress(thread),
	}
}

// Phase is what a rank is doing, for the message if it gets no further.
type Phase = watchdog.Phase

// Enter records a new phase, which counts as progress.
func (t *Team) Enter(phase *Phase) { t.progress.Enter(phase) }

// Tick tells the watchdog that the rank has made progress.
func (t *Team) Tick() { t.progress.Tick() }

// Unwatched reports whether some of the job's watchdogs cannot reach each other.
func (t *Team) Unwatched() bool { return t.job.unwatched }

// TimeToJoin returns how long this process took to meet the others.
func (t *Team) TimeToJoin() time.Duration { return t.job.joining }

// ReportWrongData makes sure that the job's ending names this wrong data, whatever happens next.
func (t *Team) ReportWrongData(description string) { t.job.watchdog.ReportWrongData(description) }

// Fail ends the whole job because of this rank's error. It does not return.
func (t *Team) Fail(err error) {
	fault := exit.From(err)
	fault.Message = fmt.Sprintf("%s, while %s: %s", t.Where(t.Rank), t.progress.Phase().Name, fault.Message)
	t.job.watchdog.Fail(fault)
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
	b := &t.job.barrier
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

// exchange runs a step of the exchange between the threads' barriers.
func (t *Team) exchange(step func() error) {
	t.progress.SetWaiting(true)
	t.Once(func() { t.must(step()) })
	t.progress.SetWaiting(false)
	t.Tick()
}

// Barrier waits for every rank. It allocates nothing.
func (t *Team) Barrier() {
	t.exchange(func() error {
		return t.job.exchange.Barrier()
	})
}

// Gather returns every rank's record on rank 0, and nil elsewhere.
func (t *Team) Gather(record []byte) (records [][]byte) {
	t.job.slots[t.Thread] = record
	t.exchange(func() (err error) {
		packed := [][]byte{nil}
		for _, slot := range t.job.slots {
			packed[0] = append(binary.LittleEndian.AppendUint32(packed[0], uint32(len(slot))), slot...)
		}
		packed, err = t.job.exchange.Gather(packed[0])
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
		return t.job.exchange.Broadcast(record)
	})
}

// Allgather returns every rank's record, all of one length, which must not be changed.
func (t *Team) Allgather(record []byte) []byte {
	t.job.slots[t.Thread] = record
	return t.distribute(func() ([]byte, error) {
		return t.job.exchange.Allgather(bytes.Join(t.job.slots, nil))
	})
}

// distribute hands every thread what thread 0 receives.
func (t *Team) distribute(receive func() ([]byte, error)) []byte {
	t.exchange(func() (err error) {
		t.job.slots[0], err = receive()
		return err
	})
	defer t.meetThreads() // before thread 0 uses its slot again
	return t.job.slots[0]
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

// LeadAndServe runs lead on rank 0. Each question that it asks is served by every
// rank together, and rank 0's answer comes back to it.
func LeadAndServe[Q, A any](t *Team, lead func(ask func(Q) A), serve func(Q) A) {
	if t.Rank == 0 {
		lead(func(question Q) A { return serve(*Share(t, &question)) })
		Share[*Q](t, nil)
		return
	}
	for question := Share[*Q](t, nil); question != nil; question = Share[*Q](t, nil) {
		serve(*question)
	}
}
