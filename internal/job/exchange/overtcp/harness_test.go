package overtcp

import (
	"crypto/rand"
	"net"
	"regexp"
	"testing"
	"time"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/job/launcher"
)

// patience is a deadline that no healthy test reaches, however busy the machine is.
const patience = 3 * time.Minute

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// testJob is a job on loopback, whose processes are goroutines.
type testJob struct {
	Config
	t *testing.T
}

// newJob returns a job whose processes work out their port from the job's ID.
func newJob(t *testing.T, size int) testJob {
	rendezvous := launcher.Rendezvous{Host: loopback, Loopback: true, JobID: rand.Text()}
	by := launcher.Launcher{Size: size, Rendezvous: rendezvous}
	return testJob{t: t, Launcher: by, Deadline: patience}
}

// atFixedPort gives the job one of its ports that is free, as --rendezvous would.
func (j testJob) atFixedPort() testJob {
	for _, port := range rendezvousPorts(j.Launcher.Rendezvous) {
		if listener, err := listen(j.Launcher.Rendezvous, port); err == nil {
			must(j.t, listener.Close())
			j.Launcher.Rendezvous.Port = port
			return j
		}
	}
	j.t.Fatal("no port is free")
	return j
}

func (j testJob) address() string { return hostPort(loopback, j.Launcher.Rendezvous.Port) }

// connect opens a plain connection to process 0, once it listens.
func (j testJob) connect() net.Conn {
	j.t.Helper()
	for started := time.Now(); ; time.Sleep(time.Millisecond) {
		conn, err := net.Dial("tcp", j.address())
		if err == nil {
			j.t.Cleanup(func() { _ = conn.Close() })
			return conn
		}
		if time.Since(started) > patience {
			j.t.Fatal(err)
		}
	}
}

// checkInAndDie checks in for a process on a host. No process listens at the port that it gives.
func (j testJob) checkInAndDie(process int, host string) {
	j.t.Helper()
	c := newCall(j.connect(), credentials{jobID: j.Launcher.Rendezvous.JobID, secret: j.Secret})
	c.allow(patience)
	a, err := c.ask(request{CheckIn: &checkIn{
		Process:   process,
		Processes: j.Launcher.Size,
		Instance:  rand.Text(),
		Host:      host,
	}})
	if err != nil || a.Ending != nil || a.Busy {
		j.t.Fatalf("the check-in of process %d got %+v and %v", process, a, err)
	}
}

// joined is the outcome of one process's Join.
type joined struct {
	*Exchange
	err error
}

// start starts one process's Join.
func (j testJob) start(process int) <-chan joined {
	j.Launcher.Rank = process
	outcome := make(chan joined, 1)
	go func() {
		e, err := Join(j.Config)
		outcome <- joined{Exchange: e, err: err}
	}()
	return outcome
}

// startRange starts the processes from first to end-1.
func (j testJob) startRange(first, end int) (started []<-chan joined) {
	for process := first; process < end; process++ {
		started = append(started, j.start(process))
	}
	return started
}

// runAll requires every process to join. It then runs work in each, and closes the exchanges.
func runAll(t *testing.T, work func(*Exchange) error, started ...<-chan joined) {
	t.Helper()
	errs := make(chan error, len(started))
	for _, process := range started {
		go func() {
			outcome := <-process
			err := outcome.err
			if err == nil {
				err = work(outcome.Exchange)
			}
			if err == nil {
				err = outcome.Close()
			}
			errs <- err
		}()
	}
	for range started {
		must(t, <-errs)
	}
}

// fails requires a Join to fail with the exit code, and with a message that matches the pattern.
func fails(t *testing.T, outcome joined, code exit.Code, pattern string) {
	t.Helper()
	err := outcome.err
	if exit.CodeOf(err) != code || !regexp.MustCompile(pattern).MatchString(err.Error()) {
		t.Fatalf("got exit code %d and %q, want %d and %q", exit.CodeOf(err), err, code, pattern)
	}
}
