package watchdog

import (
	"cmp"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"ncclbench/internal/base/exit"
)

const maxMessageBytes = 4 << 20

// request is one watchdog's call to another, which always answers with its state.
type request struct {
	Token []byte
	// Event asks the receiver to judge it, and End tells it that the job has been reported.
	Event *event    `json:",omitempty"`
	End   exit.Code `json:",omitempty"`
	// RingFrom names the caller, which will keep the connection open as long as it lives.
	RingFrom *int `json:",omitempty"`
	// WrongData describes wrong data that a rank has seen.
	WrongData string `json:",omitempty"`
	// RelayWithin asks the receiver to pass the request on to its block, and to wait this long for each.
	RelayWithin time.Duration `json:",omitempty"`
}

func (w *Watchdog) serve(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			time.Sleep(lookEvery) // out of descriptors, for now
			continue
		}
		go w.answer(conn)
	}
}

func (w *Watchdog) answer(conn net.Conn) {
	defer conn.Close()
	var r request
	_ = conn.SetDeadline(time.Now().Add(answerWithin))
	err := json.NewDecoder(io.LimitReader(conn, maxMessageBytes)).Decode(&r)
	if err != nil || subtle.ConstantTimeCompare(r.Token, w.contacts[w.index].Token[:]) != 1 {
		return
	}
	if r.End != exit.OK {
		w.obey(r.End)
	}
	if r.RingFrom != nil {
		w.ring.add(conn)
	}
	w.spreadWrongData(r.WrongData)
	own := w.state()
	if r.RelayWithin > 0 {
		own.Block = w.relay(r)
		_ = conn.SetDeadline(time.Now().Add(answerWithin))
	}
	_, _ = conn.Write(mustEncode(own)) // a caller that has left asks again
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
	// address is the endpoint's place in its contact's list.
	address int
}

func call(endpoint netip.AddrPort, r request, deadline time.Time) reply {
	conn, err := (&net.Dialer{Deadline: deadline}).Dial("tcp", endpoint.String())
	if err != nil {
		return reply{err: err}
	}
	answer := reply{conn: conn}
	_ = conn.SetDeadline(deadline)
	if _, answer.err = conn.Write(mustEncode(r)); answer.err == nil {
		reader := io.LimitReader(conn, maxMessageBytes)
		if r.RingFrom != nil {
			reader = byteReader{reader} // a goodbye may follow, which must be left for hold to read
		}
		answer.err = json.NewDecoder(reader).Decode(&answer.state)
	}
	if answer.err != nil {
		_ = conn.Close()
	}
	return answer
}

type byteReader struct{ io.Reader }

func (r byteReader) Read(buffer []byte) (int, error) { return r.Reader.Read(buffer[:1]) }

// ask calls a process. It returns ECONNREFUSED only if all of its endpoints refuse.
//
// Each address that is dialled takes a place in the kernel's table of neighbours. So the next
// endpoint is tried only when the one before has failed, or has been silent for a while.
func (w *Watchdog) ask(process int, r request, within time.Duration) (*state, error) {
	r.Token = w.contacts[process].Token[:]
	deadline := time.Now().Add(within)
	untried := w.endpoints(process)
	replies := make(chan reply, len(untried))
	var err error
	for pending := 0; pending > 0 || len(untried) > 0; {
		var tryNext <-chan time.Time
		if len(untried) > 0 {
			next := untried[0]
			go func() { replies <- w.askAt(next, process, r, deadline) }()
			untried, pending = untried[1:], pending+1
			tryNext = time.After(within / 8)
		}
		select {
		case <-tryNext:
		case reply := <-replies:
			if reply.err == nil {
				if reply.address != onThisHost {
					w.goodAddress.Store(int32(reply.address))
				}
				return reply.state, nil
			}
			if err == nil || errors.Is(err, syscall.ECONNREFUSED) {
				err = reply.err
			}
			pending--
		}
	}
	return nil, cmp.Or(err, errors.New("the process has no address"))
}

// askAt calls one endpoint, and keeps the connection if it is for the ring.
func (w *Watchdog) askAt(at endpoint, process int, r request, deadline time.Time) reply {
	reply := call(at.AddrPort, r, deadline)
	reply.address = at.address
	switch {
	case reply.err != nil:
	case r.RingFrom != nil:
		_, _ = reply.conn.Write([]byte{1}) // a failure shows in hold
		w.ring.add(reply.conn)
		go w.hold(reply.conn, process)
	default:
		_ = reply.conn.Close()
	}
	return reply
}

// ring holds idle connections to a process's two neighbours. The kernel closes
// them when a process dies, so a death is known at once, with no heartbeat to disturb the timing.
type ring struct {
	sync.Mutex
	conns []net.Conn
	left  bool
}

// JoinRing reports whether the previous process can be reached.
func (w *Watchdog) JoinRing() bool {
	if len(w.contacts) == 1 {
		return true
	}
	// Among thousands of calls one may be lost, and a single failure leaves the whole job unwatched.
	const tries = 3
	previous := (w.index + len(w.contacts) - 1) % len(w.contacts)
	for range tries {
		if _, err := w.ask(previous, request{RingFrom: &w.index}, answerWithin); err == nil {
			return true
		}
	}
	return false
}

func (r *ring) add(conn net.Conn) {
	r.Lock()
	defer r.Unlock()
	r.conns = append(r.conns, conn)
}

func (w *Watchdog) hold(conn net.Conn, neighbour int) {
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

func mustEncode(message any) []byte {
	text, err := json.Marshal(message)
	if err != nil {
		panic(err) // requests and states hold only plain values
	}
	return text
}
