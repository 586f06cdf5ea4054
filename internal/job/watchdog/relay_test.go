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

// countingListener counts the calls that a process gets, and can lose the first few.
type countingListener struct {
	net.Listener
	calls, lose atomic.Int32
}

func (l *countingListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil || l.calls.Add(1) > l.lose.Load() {
			return conn, err
		}
		_ = conn.Close()
	}
}

// loopbackJob starts the watchdogs of a job in which each process seems to have a host of its own.
// Each host has four addresses on loopback.
func loopbackJob(t *testing.T, processes int) (watchdogs []*Watchdog, listeners []*countingListener) {
	contacts := make([]contact, processes)
	for index := range contacts {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		contacts[index] = contact{Hash: hosthash.Hash(index), Port: uint16(listener.Addr().(*net.TCPAddr).Port)}
		for place := range contacts[index].Addresses {
			contacts[index].Addresses[place] = netip.MustParseAddr("127.0.0.1").As16()
		}
		w := newWatchdog(Config{Launcher: launcher.Launcher{Kind: launcher.PMIx}})
		w.index, w.roster.Threads, w.contacts = index, 1, contacts
		watchdogs, listeners = append(watchdogs, w), append(listeners, &countingListener{Listener: listener})
	}
	for index, w := range watchdogs {
		go w.serve(listeners[index])
	}
	return watchdogs, listeners
}

// patient keeps a busy test machine from looking like a silent host.
const patient = time.Minute

func TestARollCallGoesThroughRelaysAndDialsEachHostOnce(t *testing.T) {
	const processes, lostRelay, lostMember = 4*blockSize + 5, blockSize, 3*blockSize + 7
	watchdogs, listeners := loopbackJob(t, processes)
	// The first process has a wrong token for the third block, so only that block's relay can reach it.
	watchdogs[0].contacts = slices.Clone(watchdogs[0].contacts)
	for process := 2*blockSize + 1; process < 3*blockSize; process++ {
		watchdogs[0].contacts[process].Token[0] = 1
	}
	_ = listeners[lostRelay].Close()
	_ = listeners[lostMember].Close()

	r := watchdogs[0].rollCall(patient)
	if !slices.Equal(r.gone, []int{lostRelay, lostMember}) || r.silent != nil || len(r.states) != processes {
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
	if got, calls := watchdogs[0].state().WrongData, listeners[0].calls.Load(); got != "wrong data" || calls < 2 || calls > 8 {
		t.Errorf("the first process heard %q in %d calls", got, calls)
	}
}

func TestALostCallDoesNotLeaveTheJobUnwatched(t *testing.T) {
	watchdogs, listeners := loopbackJob(t, 2)
	listeners[0].lose.Store(int32(len(contact{}.Addresses)))
	if !watchdogs[1].JoinRing() {
		t.Error("the ring was not joined")
	}
}
