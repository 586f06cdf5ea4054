package job

import (
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"ncclbench/internal/exit"
)

const maxMessageBytes = 1 << 20

// request is one watchdog's call to another, which always answers with its state.
type request struct {
	Token []byte
	// Event asks the receiver to judge it, and End tells it that the job has been reported.
	Event *event    `json:",omitempty"`
	End   exit.Code `json:",omitempty"`
	// RingFrom names the caller, which will keep the connection open as long as it lives.
	RingFrom *int `json:",omitempty"`
}

func (w *watchdog) serve(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			time.Sleep(lookEvery) // out of descriptors, for now
			continue
		}
		go w.answer(conn)
	}
}

func (w *watchdog) answer(conn net.Conn) {
	defer conn.Close()
	var r request
	_ = conn.SetDeadline(time.Now().Add(answerWithin))
	err := json.NewDecoder(io.LimitReader(conn, maxMessageBytes)).Decode(&r)
	if err != nil || subtle.ConstantTimeCompare(r.Token, w.contacts[w.job.Index].Token[:]) != 1 {
		return
	}
	if r.End != exit.OK {
		w.obey(r.End)
	}
	if r.RingFrom != nil {
		w.ring.add(conn)
	}
	_, _ = conn.Write(encode(w.state())) // a caller that has left asks again
	switch {
	case r.Event != nil:
		go w.judge(*r.Event)
	case r.RingFrom != nil:
		// The caller confirms with one byte; one that gave up waiting has not died.
		if _, err := conn.Read(make([]byte, 1)); err == nil {
			w.hold(conn, *r.RingFrom)
		}
	}
}

// reply is the outcome of a request at one endpoint. The connection is open if err is nil.
type reply struct {
	conn  net.Conn
	state *state
	err   error
}

func call(endpoint netip.AddrPort, r request, deadline time.Time) reply {
	conn, err := (&net.Dialer{Deadline: deadline}).Dial("tcp", endpoint.String())
	if err != nil {
		return reply{err: err}
	}
	answer := reply{conn: conn}
	_ = conn.SetDeadline(deadline)
	if _, answer.err = conn.Write(encode(r)); answer.err == nil {
		// A byte at a time, to leave a goodbye that follows for hold to read.
		answer.err = json.NewDecoder(byteReader{io.LimitReader(conn, maxMessageBytes)}).Decode(&answer.state)
	}
	if answer.err != nil {
		_ = conn.Close()
	}
	return answer
}

type byteReader struct{ io.Reader }

func (r byteReader) Read(buffer []byte) (int, error) { return r.Reader.Read(buffer[:1]) }

// ask tries all of a process's endpoints at once. It returns ECONNREFUSED only if all refuse.
func (w *watchdog) ask(process int, r request, within time.Duration) (*state, error) {
	r.Token = w.contacts[process].Token[:]
	endpoints := w.endpoints(process)
	replies := make(chan reply, len(endpoints))
	for _, endpoint := range endpoints {
		go func() {
			answer := call(endpoint, r, time.Now().Add(within))
			if answer.err == nil && r.RingFrom != nil {
				_, _ = answer.conn.Write([]byte{1}) // a failure shows in hold
				w.ring.add(answer.conn)
				go w.hold(answer.conn, process)
			} else if answer.err == nil {
				_ = answer.conn.Close()
			}
			replies <- answer
		}()
	}
	err := errors.New("the process has no address")
	for i := range endpoints {
		answer := <-replies
		if answer.err == nil {
			return answer.state, nil
		}
		if i == 0 || errors.Is(err, syscall.ECONNREFUSED) {
			err = answer.err
		}
	}
	return nil, err
}

// ring holds idle connections to a process's two neighbours. The kernel closes
// them when a process dies, so a death is known at once, with no heartbeat to disturb the timing.
type ring struct {
	sync.Mutex
	conns []net.Conn
	left  bool
}

// joinRing reports whether the previous process can be reached.
func (w *watchdog) joinRing() bool {
	j := w.job
	if len(w.contacts) == 1 {
		return true
	}
	_, err := w.ask((j.Index+len(w.contacts)-1)%len(w.contacts), request{RingFrom: &j.Index}, answerWithin)
	return err == nil
}

func (r *ring) add(conn net.Conn) {
	r.Lock()
	defer r.Unlock()
	r.conns = append(r.conns, conn)
}

func (w *watchdog) hold(conn net.Conn, neighbour int) {
	_ = conn.SetDeadline(time.Time{})
	_, err := conn.Read(make([]byte, 1))
	w.ring.Lock()
	left := w.ring.left
	w.ring.Unlock()
	if errors.Is(err, io.EOF) && !left {
		w.raise(event{Lost: &neighbour})
	}
}

// leave says goodbye, so that this process's exit is not taken for a death.
func (r *ring) leave() {
	r.Lock()
	defer r.Unlock()
	r.left = true
	for _, conn := range r.conns {
		_, _ = conn.Write([]byte{0}) // the neighbour may have left first
	}
}
