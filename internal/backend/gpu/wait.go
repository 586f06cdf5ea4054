package gpu

import (
	"time"

	"ncclbench/internal/backend"
	"ncclbench/internal/cuda"
	"ncclbench/internal/native"
	"ncclbench/internal/nccl"
)

const (
	// pollsPerCheck is how many polls pass between the slower checks for errors and progress.
	pollsPerCheck = 256
	// maxMarkers is how many markers can be in the stream at once.
	maxMarkers = 64
)

// markers are events between the operations of a long batch.
// They show that the device is still making progress, and they do not slow it down.
type markers struct {
	// events are used in turn.
	events []cuda.Event
	// queued counts all markers so far. passed counts those that the device is known to be past.
	queued, passed int
}

func newMarkers(stream *cuda.Stream) (markers, error) {
	events := make([]cuda.Event, maxMarkers)
	for i := range events {
		var err error
		const timed = false
		events[i], err = stream.NewEvent(timed)
		if err != nil {
			return markers{}, err
		}
	}
	return markers{events: events}, nil
}

// passOldest reports whether the device has passed the oldest marker, and frees that marker if so.
func (m *markers) passOldest() (bool, error) {
	if m.passed == m.queued {
		return false, nil
	}
	passed, err := m.events[m.passed%maxMarkers].Passed()
	if passed {
		m.passed++
	}
	return passed, err
}

// Mark queues a marker. If all markers are in use, it first waits for the oldest.
func (d *device) Mark(comms []backend.Comm) error {
	m := &d.markers
	if m.queued-m.passed == maxMarkers {
		if err := d.pollUntil(m.passOldest, comms); err != nil {
			return err
		}
	}
	event := &m.events[m.queued%maxMarkers]
	m.queued++
	return event.Record.Run()
}

func (d *device) Wait(comms []backend.Comm) error {
	err := d.pollUntil(d.stream.Idle, comms)
	d.markers.passed = d.markers.queued
	return err
}

// pollUntil polls until done returns true, or until one of the communicators fails or times out.
func (d *device) pollUntil(done func() (bool, error), comms []backend.Comm) error {
	lastProgress := time.Now()
	for polls := 1; ; polls++ {
		if finished, err := done(); finished || err != nil {
			return err
		}
		if len(comms) > 0 && polls%pollsPerCheck == 0 {
			passed, err := d.markers.passOldest()
			if err != nil {
				return err
			}
			if passed {
				d.team.Tick()
				lastProgress = time.Now()
			}
			if err := firstFailure(comms, time.Since(lastProgress)); err != nil {
				return err
			}
		}
		native.Yield()
	}
}

// firstFailure returns the error of the first communicator that has failed, or has waited too long.
func firstFailure(comms []backend.Comm, waited time.Duration) error {
	for _, generic := range comms {
		c := generic.(*comm)
		if err := c.nccl.Err(); err != nil {
			return err
		}
		if c.timeout > 0 && waited > c.timeout {
			return &nccl.TimeoutError{What: "the operation", After: c.timeout}
		}
	}
	return nil
}
