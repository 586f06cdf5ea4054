package watchdog

import (
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

// ring has idle connections to a process's two neighbours. The kernel closes a connection when a
// process dies. So a death is known at once, without a heartbeat that would disturb the timing.
type ring struct {
	sync.Mutex
	conns []net.Conn
	// left is set once this process has said goodbye.
	left bool
}

// JoinRing connects to the previous process in the ring, and reports whether that worked.
func (w *Watchdog) JoinRing() bool {
	if len(w.contacts) == 1 {
		return true
	}
	// Among thousands of calls one may be lost, and one failure leaves the whole job unwatched.
	const tries = 3
	previous := (w.index + len(w.contacts) - 1) % len(w.contacts)
	for range tries {
		if _, err := w.ask(previous, request{RingFrom: &w.index}, answerTimeout); err == nil {
			return true
		}
	}
	return false
}

// watchNeighbour ends the job if a neighbour's connection closes without a goodbye.
func (w *Watchdog) watchNeighbour(conn net.Conn, neighbour int) {
	_ = conn.SetDeadline(time.Time{})
	_, err := conn.Read(make([]byte, 1))
	w.ring.Lock()
	left := w.ring.left
	w.ring.Unlock()
	if errors.Is(err, io.EOF) && !left {
		w.raise(event{Lost: &neighbour})
	}
}

func (r *ring) add(conn net.Conn) {
	r.Lock()
	defer r.Unlock()
	r.conns = append(r.conns, conn)
}

// leave sends each neighbour a goodbye of one byte, so that this process's exit is not mistaken
// for a death.
func (r *ring) leave() {
	r.Lock()
	defer r.Unlock()
	r.left = true
	for _, conn := range r.conns {
		_, _ = conn.Write([]byte{0}) // the neighbour may have left first
	}
}
