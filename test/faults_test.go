package test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"ncclbench/internal/result"
)

const (
	faultDeadline = 2 * time.Second
	faultGrace    = 10 * time.Second
)

// endlessSweep is a sweep that runs until a test stops or kills a rank. Each rank writes its
// process id to a file in folder.
type endlessSweep struct {
	*process
	folder, saved string
	ranks         int
}

// startEndlessSweep starts the sweep. before returns the shell commands that a rank's process runs
// just before ncclbench.
func startEndlessSweep(t *testing.T, l launch, before func(rank int) string) endlessSweep {
	job := endlessSweep{folder: t.TempDir(), ranks: l.ranks}
	job.saved = filepath.Join(job.folder, "result.json")
	l.args += fmt.Sprintf(" -N 0 -T %s --save %s", faultDeadline, job.saved)
	// The other ranks need Open MPI's usual time to report a lost rank.
	l.env = append(l.env, "OMPI_MCA_odls_base_sigkill_timeout=1")
	l.perRank = func(rank int, command []string) []string {
		script := fmt.Sprintf(`echo $$ >%s/%d; %s exec "$@"`, job.folder, rank, before(rank))
		return slices.Concat([]string{"sh", "-c", script, "sh"}, command)
	}
	job.process = l.start(t)
	return job
}

func noCommands(int) string { return "" }

// pid returns "" for a rank that never started.
func (job endlessSweep) pid(rank int) string {
	text, _ := os.ReadFile(filepath.Join(job.folder, strconv.Itoa(rank)))
	return strings.TrimSpace(string(text))
}

func (job endlessSweep) signal(rank int, signal syscall.Signal) {
	pid, err := strconv.Atoi(job.pid(rank))
	must(job.t, err)
	must(job.t, syscall.Kill(pid, signal))
}

func (job endlessSweep) awaitRows() {
	job.eventually("the first rows, saved and shown", func() bool {
		run, err := readResult(job.saved)
		return err == nil && len(run.Results) > 0 && strings.Contains(job.stdout.String(), " 8 B ")
	})
}

// ends requires the job to fail in time, and to leave no process.
func (job endlessSweep) ends() {
	job.t.Helper()
	started := time.Now()
	job.wait()
	if job.code == 0 || time.Since(started) > faultDeadline+faultGrace {
		job.fail("exit code %d after %s", job.code, time.Since(started))
	}
	for rank := range job.ranks {
		job.eventually(fmt.Sprint("the end of rank ", rank), func() bool {
			status, err := os.ReadFile(fmt.Sprintf("/proc/%s/status", job.pid(rank)))
			return err != nil || strings.Contains(string(status), "zombie")
		})
	}
}

func (job endlessSweep) savedWith(statuses ...result.Status) {
	job.t.Helper()
	run, err := readResult(job.saved)
	must(job.t, err)
	if len(run.Results) == 0 || !slices.Contains(statuses, run.Status) || run.ExitCode == 0 {
		job.fail("saved %d rows with status %s and code %d, want rows and one of %v",
			len(run.Results), run.Status, run.ExitCode, statuses)
	}
}

func stopInMidSweep(t *testing.T, l launch, rank int) {
	job := startEndlessSweep(t, l, noCommands)
	job.awaitRows()
	job.signal(rank, syscall.SIGSTOP)
	job.ends()
	job.says(fmt.Sprintf(`timed out: no progress for 2s while .*: rank %d on \S+ stopped answering`,
		rank))
	job.prints(`(?m)^ +8 B `)
	if l.by.name == "openmpi" {
		job.exits(4)
	}
	job.savedWith(result.Timeout)
}

func killInMidSweep(t *testing.T, l launch, rank int) {
	job := startEndlessSweep(t, l, noCommands)
	job.awaitRows()
	job.signal(rank, syscall.SIGKILL)
	job.ends()
	if l.by.name == "mpich" {
		// MPICH kills the other ranks at once, so they may have no time to print a message.
		job.savedWith(result.Failed, result.Interrupted)
		return
	}
	job.says(fmt.Sprintf(`rank %d on \S+ stopped answering: the process died`, rank))
	job.savedWith(result.Failed)
}

// signalAtStartUp has one rank send itself a signal, STOP or KILL, before ncclbench starts.
func signalAtStartUp(t *testing.T, l launch, victim int, signal string) {
	job := startEndlessSweep(t, l, func(rank int) string {
		if rank != victim {
			return ""
		}
		return "kill -" + signal + " $$;"
	})
	job.ends()
	const timeout = "timed out after 2s while starting MPI"
	if signal == "STOP" && !strings.Contains(job.stderr.String(), timeout) {
		job.fail("the timeout was not reported")
	}
}

func TestLostRanks(t *testing.T) {
	underBothMPIs(t, func(t *testing.T, by *launcher) {
		sweep := launch{by: by, ranks: 3, args: "allreduce --backend mpi -e 64 -n 5"}
		for _, rank := range []int{0, 2} {
			t.Run(fmt.Sprint("stopped in mid-sweep/", rank), func(t *testing.T) {
				stopInMidSweep(t, sweep, rank)
			})
			t.Run(fmt.Sprint("killed in mid-sweep/", rank), func(t *testing.T) {
				killInMidSweep(t, sweep, rank)
			})
			for _, signal := range []string{"STOP", "KILL"} {
				t.Run(fmt.Sprint(signal, " at start-up/", rank), func(t *testing.T) {
					signalAtStartUp(t, sweep, rank, signal)
				})
			}
		}
	})
}

func TestSignalsKeepTheRows(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		l := launch{by: openMPI(t), ranks: 2, args: "allreduce --backend mpi -e 64"}
		job := startEndlessSweep(t, l, noCommands)
		job.awaitRows()
		job.signal(1, signal)
		job.ends()
		job.complains(128+int(signal), "stopped by SIG").
			prints("INCOMPLETE: the run ended with status interrupted")
		job.savedWith(result.Interrupted)
	}
}

func TestLongHealthyBatchOutlastsTheDeadline(t *testing.T) {
	const args = "sendrecv --backend mpi -b 1M -e 1M --format json"
	probe := launch{by: openMPI(t), ranks: 2, args: args}
	microseconds := probe.run(t).passes(2, 1).Results[0].Time
	// One batch takes one and a half times the deadline.
	iterations := int(3 * faultDeadline.Seconds() * 1e6 / 2 / microseconds)
	probe.args += fmt.Sprintf(" -T %s -n %d", faultDeadline, iterations)
	probe.run(t).passes(2, 1)
}

func TestLaunchesInARow(t *testing.T) {
	underBothMPIs(t, func(t *testing.T, by *launcher) {
		for range repeats(3) {
			p := launch{by: by, ranks: 2, args: "smoke --backend mpi -e 64K --format json"}.run(t)
			p.passes(2, 14)
			if strings.Contains(p.stderr.String(), "ncclbench:") {
				p.fail("a healthy launch printed an error")
			}
		}
	})
}
