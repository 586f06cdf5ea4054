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

// victims is an endless sweep whose ranks each note their process id.
type victims struct {
	*process
	folder, saved string
	ranks         int
}

// startVictims runs shell commands in each rank's process just before the tool.
func startVictims(t *testing.T, l launch, before func(rank int) string) victims {
	v := victims{folder: t.TempDir(), ranks: l.ranks}
	v.saved = filepath.Join(v.folder, "result.json")
	l.args += fmt.Sprintf(" -N 0 -T %s --save %s", faultDeadline, v.saved)
	l.each = func(rank int, command []string) []string {
		return slices.Concat([]string{"sh", "-c", fmt.Sprintf(`echo $$ >%s/%d; %s exec "$@"`, v.folder, rank, before(rank)), "sh"}, command)
	}
	v.process = l.start(t)
	return v
}

func atOnce(int) string { return "" }

// pid returns "" for a rank that never started.
func (v victims) pid(rank int) string {
	text, _ := os.ReadFile(filepath.Join(v.folder, strconv.Itoa(rank)))
	return strings.TrimSpace(string(text))
}

func (v victims) signal(rank int, signal syscall.Signal) {
	pid, err := strconv.Atoi(v.pid(rank))
	must(v.t, err)
	must(v.t, syscall.Kill(pid, signal))
}

func (v victims) awaitRows() {
	v.eventually("the first rows, saved and shown", func() bool {
		run, err := readResult(v.saved)
		return err == nil && len(run.Results) > 0 && strings.Contains(v.stdout.String(), " 8 B ")
	})
}

// ends requires the job to fail in time, and to leave no process.
func (v victims) ends() {
	v.t.Helper()
	started := time.Now()
	if v.wait(); v.code == 0 || time.Since(started) > faultDeadline+faultGrace {
		v.fail("exit code %d after %s", v.code, time.Since(started))
	}
	for rank := range v.ranks {
		v.eventually(fmt.Sprint("the end of rank ", rank), func() bool {
			status, err := os.ReadFile(fmt.Sprintf("/proc/%s/status", v.pid(rank)))
			return err != nil || strings.Contains(string(status), "zombie")
		})
	}
}

func (v victims) savedWith(statuses ...result.Status) {
	v.t.Helper()
	run, err := readResult(v.saved)
	if must(v.t, err); len(run.Results) == 0 || !slices.Contains(statuses, run.Status) || run.ExitCode == 0 {
		v.fail("saved %d rows with status %s and code %d, want rows and one of %v", len(run.Results), run.Status, run.ExitCode, statuses)
	}
}

func stopInMidSweep(t *testing.T, l launch, rank int) {
	v := startVictims(t, l, atOnce)
	v.awaitRows()
	v.signal(rank, syscall.SIGSTOP)
	v.ends()
	v.says(fmt.Sprintf(`timed out: no progress for 2s while .*: rank %d on \S+ stopped answering`, rank)).prints(`(?m)^ +8 B `)
	if l.by.name == "openmpi" {
		v.exits(4)
	}
	v.savedWith(result.Timeout)
}

func killInMidSweep(t *testing.T, l launch, rank int) {
	v := startVictims(t, l, atOnce)
	v.awaitRows()
	v.signal(rank, syscall.SIGKILL)
	v.ends()
	if l.by.name == "mpich" { // it kills the others at once, and they may get no word out
		v.savedWith(result.Failed, result.Interrupted)
		return
	}
	v.says(fmt.Sprintf(`rank %d on \S+ stopped answering: the process died`, rank))
	v.savedWith(result.Failed)
}

func TestLostRanks(t *testing.T) {
	underBoth(t, func(t *testing.T, by *launcher) {
		sweep := launch{by: by, ranks: 3, args: "allreduce --backend mpi -e 64 -n 5"}
		for _, rank := range []int{0, 2} {
			t.Run(fmt.Sprint("stopped in mid-sweep/", rank), func(t *testing.T) { stopInMidSweep(t, sweep, rank) })
			t.Run(fmt.Sprint("killed in mid-sweep/", rank), func(t *testing.T) { killInMidSweep(t, sweep, rank) })
			for _, signal := range []string{"STOP", "KILL"} {
				t.Run(fmt.Sprint(signal, " at start-up/", rank), func(t *testing.T) {
					v := startVictims(t, sweep, func(r int) string { return map[int]string{rank: "kill -" + signal + " $$;"}[r] })
					if v.ends(); signal == "STOP" && !strings.Contains(v.stderr.String(), "timed out after 2s while starting MPI") {
						v.fail("no word of the timeout")
					}
				})
			}
		}
	})
}

func TestSignalsKeepTheRows(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		v := startVictims(t, launch{by: openMPI(t), ranks: 2, args: "allreduce --backend mpi -e 64"}, atOnce)
		v.awaitRows()
		v.signal(1, signal)
		v.ends()
		v.complains(128+int(signal), "stopped by SIG").prints("INCOMPLETE: the run ended with status interrupted")
		v.savedWith(result.Interrupted)
	}
}

func TestLongHealthyBatchOutlastsTheDeadline(t *testing.T) {
	probe := launch{by: openMPI(t), ranks: 2, args: "sendrecv --backend mpi -b 1M -e 1M --format json"}
	iterations := int(3 * faultDeadline.Seconds() * 1e6 / 2 / probe.run(t).passes(2, 1).Results[0].Time)
	probe.args += fmt.Sprintf(" -T %s -n %d", faultDeadline, iterations)
	probe.run(t).passes(2, 1)
}

func TestLaunchesInARow(t *testing.T) {
	underBoth(t, func(t *testing.T, by *launcher) {
		for range repeats(3) {
			p := launch{by: by, ranks: 2, args: "smoke --backend mpi -e 64K --format json"}.run(t)
			if p.passes(2, 14); strings.Contains(p.stderr.String(), "ncclbench:") {
				p.fail("a false alarm")
			}
		}
	})
}
