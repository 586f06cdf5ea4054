package gpu

import (
	"fmt"
	"time"

	"ncclbench/internal/cuda"
	"ncclbench/internal/native"
	"ncclbench/internal/nccl"
)

const (
	// pollsPerLook is how many polls pass between the slower looks for an error or a passed marker.
	pollsPerLook = 256
	// maxMarkers is how many markers can be in the stream at once.
	maxMarkers = 64
)

// markers are events between the operations of a long batch.
// They show that the device is still getting work done, and they do not hold it up.
type markers struct {
	// events are used in turn.
	events []cuda.Event
	// queued counts the markers so far, and passed counts those that the device is known to have passed.
	queued, passed int
}

func newMarkers(stream *cuda.Stream) (markers, error) {
	events := make([]cuda.Event, maxMarkers)
	for i := range events {
		var err error
		if events[i], err = stream.NewEvent(false); err != nil {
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

// mark queues a marker. If all are in use, it first waits for the oldest.
func (d *device) mark(comm *nccl.Comm, patience time.Duration) error {
	m := &d.markers
	if m.queued-m.passed == maxMarkers {
		if err := d.pollUntil(m.passOldest, comm, patience); err != nil {
			return err
		}
	}
	event := &m.events[m.queued%maxMarkers]
	m.queued++
	return event.Record.Run()
}

// wait polls until the stream is idle.
func (d *device) wait(comm *nccl.Comm, patience time.Duration) error {
	err := d.pollUntil(d.stream.Idle, comm, patience)
	d.markers.passed = d.markers.queued
	return err
}

// pollUntil polls until done says so or comm fails. A patience other than 0 limits the
// time between two signs of progress. comm is nil for work that is not NCCL's.
func (d *device) pollUntil(done func() (bool, error), comm *nccl.Comm, patience time.Duration) error {
	lastProgress := time.Now()
	for polls := 1; ; polls++ {
		if finished, err := done(); finished || err != nil {
			return err
		}
		if comm != nil && polls%pollsPerLook == 0 {
			if err := comm.Err(); err != nil {
				return err
			}
			passed, err := d.markers.passOldest()
			switch {
			case err != nil:
				return err
			case passed:
				d.team.Tick()
				lastProgress = time.Now()
			case patience > 0 && time.Since(lastProgress) > patience:
				return fmt.Errorf("the operation did not finish in %s", patience)
			}
		}
		native.Yield()
	}
}
