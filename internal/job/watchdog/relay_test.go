package watchdog

import (
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"ncclbench/internal/hosthash"
	"ncclbench/internal/job/launcher"
)

// countingListener counts the calls that a process gets, and can drop the first few.
type countingListener struct {
	net.Listener
	calls       atomic.Int32
	callsToDrop atomic.Int32
}

func (l *countingListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return conn, err
		}
		calls := l.calls.Add(1)
		if calls > l.callsToDrop.Load() {
			return conn, nil
		}
		_ = conn.Close()
	}
}

// loopbackJob starts the watchdogs of a job in which each process seems to have its own host.
// Each host has four addresses, all on loopback.
func loopbackJob(t *testing.T, processes int) ([]*Watchdog, []*countingListener) {
	contacts := make([]contact, processes)
	watchdogs := make([]*Watchdog, processes)
	listeners := make([]*countingListener, processes)
	for index := range processes {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		listeners[index] = &countingListener{Listener: listener}

		contacts[index] = contact{
			Hash: hosthash.Hash(index),
			Port: uint16(listener.Addr().(*net.TCPAddr).Port),
		}
		for i := range contacts[index].Addresses {
			contacts[index].Addresses[i] = netip.MustParseAddr("127.0.0.1").As16()
		}

		w := newWatchdog(Config{Launcher: launcher.Launcher{Kind: launcher.PMIx}})
		w.index = index
		w.roster.Threads = 1
		w.contacts = contacts
		watchdogs[index] = w
	}
	for index, w := range watchdogs {
		go w.serve(listeners[index])
	}
	return watchdogs, listeners
}

// generousTimeout keeps a busy test machine from looking like a silent host.
const generousTimeout = time.Minute

func TestARollCallGoesThroughRelaysAndDialsEachHostOnce(t *testing.T) {
	const (
		processes  = 4*blockSize + 5
		lostRelay  = blockSize
		lostMember = 3*blockSize + 7
	)
	watchdogs, listeners := loopbackJob(t, processes)
	// Give process 0 wrong tokens for the third block, so that only the block's relay can call it.
	watchdogs[0].contacts = slices.Clone(watchdogs[0].contacts)
	for process := 2*blockSize + 1; process < 3*blockSize; process++ {
		watchdogs[0].contacts[process].Token[0] = 1
	}
	_ = listeners[lostRelay].Close()
	_ = listeners[lostMember].Close()

	r := watchdogs[0].rollCall(generousTimeout)
	wantGone := []int{lostRelay, lostMember}
	if !slices.Equal(r.gone, wantGone) || r.silent != nil || len(r.states) != processes {
		t.Errorf("gone %v and silent %v among %d", r.gone, r.silent, len(r.states))
	}
	for process, listener := range listeners {
		if calls := listener.calls.Load(); calls > 1 {
			t.Errorf("process %d was called %d times", process, calls)
		}
	}
}

func TestWrongDataReachesTheFirstProcessOnceFromEachBlock(t *testing.T) {
	watchdogs, listeners := loopbackJob(t, 3*blockSize)
	for _, w := range watchdogs[blockSize:] {
		w.spreadWrongData("wrong data")
	}
	got := watchdogs[0].state().WrongData
	calls := listeners[0].calls.Load()
	if got != "wrong data" || calls < 2 || calls > 8 {
		t.Errorf("the first process heard %q in %d calls", got, calls)
	}
}

func TestALostCallDoesNotLeaveTheJobUnwatched(t *testing.T) {
	watchdogs, listeners := loopbackJob(t, 2)
	listeners[0].callsToDrop.Store(int32(len(contact{}.Addresses)))
	if !watchdogs[1].JoinRing() {
		t.Error("the ring was not joined")
	}
}
