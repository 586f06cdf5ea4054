package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"ncclbench/internal/result"
)

// wrappedMPI builds testdata/mpiwrap.c for a launcher's MPI, and returns the library's path.
func wrappedMPI(t *testing.T, by *launcher) string {
	library := filepath.Join(scratch, "wrapped-"+by.name+".so")
	if _, err := os.Stat(library); err == nil {
		return library
	}
	compiler := "mpicc." + by.name
	if _, err := exec.LookPath(compiler); err != nil {
		skipMissing(t, compiler)
	}
	if !strings.HasSuffix(by.command[0], "."+by.name) {
		t.Skip("the launcher is not the system's, so there is no compiler for its library")
	}
	must(t, command(compiler, "-O2", "-shared", "-fPIC", "-o", library, "testdata/mpiwrap.c"))
	return library
}

// withFault returns a launch on the mpi backend. env plants a fault from testdata/wrapper.c.
func withFault(t *testing.T, by *launcher, ranks int, args string, env ...string) launch {
	args += " --backend mpi --mpi-lib " + wrappedMPI(t, by)
	return launch{by: by, ranks: ranks, args: args, env: env}
}

// corruptions are the faults that every check must catch, each with what the message must say.
var corruptions = map[string]string{
	"queued": `rank 1 on \S+, offset \d+ .*; in operation \d+ of a timed batch of \d+`,
	"skip":   `rank \d on \S+, offset \d+ .*; in operation \d+ of a timed batch of \d+`,
	"input":  `rank 1 on \S+, offset \d+ .*; the input was changed`,
	"past":   `rank 1 on \S+, offset [1-9]\d* .*; this was written outside the output`,
	"before": `rank 1 on \S+, offset -4 .*; this was written outside the output`,
}

// allreduceLaunch returns a launch of allreduce on 2 ranks, with more flags and variables.
type allreduceLaunch func(flags string, env ...string) launch

// catchesCorruption requires each fault to fail each row that it touches. A sweep of one size is
// the hardest case, because it leaves a single slot in each buffer.
func catchesCorruption(t *testing.T, start allreduceLaunch, flagSets ...string) {
	for _, flags := range flagSets {
		start(flags+" --format json", "PLANT=nothing").run(t).passes(2, 1)
		for fault, says := range corruptions {
			p := start(flags+" --format json", "PLANT="+fault, "PLANT_RANK=1").run(t)
			run := p.complains(1, `(?m)^ncclbench: wrong data in allreduce .*`+says).result()
			for _, row := range run.Results {
				// In place, the input is the output.
				touched := fault != "input" || row.Placement == result.OutOfPlace
				if touched != (row.Check == result.Wrong) {
					p.fail("with the fault %q, %s is %s", fault, row.Case, row.Check)
				}
			}
		}
	}
}

func TestCorruptionFailsASweep(t *testing.T) {
	start := func(by *launcher) allreduceLaunch {
		return func(flags string, env ...string) launch {
			return withFault(t, by, 2, "allreduce "+flags, env...)
		}
	}
	catchesCorruption(t, start(openMPI(t)), "-b 8 -e 1M -f 50", "-b 4M -e 4M")
	catchesCorruption(t, start(mpich(t)), "-b 64K -e 64K -n 20")
}

func TestSkippedCallsCannotPassAFloor(t *testing.T) {
	for _, collective := range []string{"allreduce", "broadcast"} {
		args := collective + " -b 1M -e 1M --min-busbw 0.001"
		withFault(t, openMPI(t), 2, args, "PLANT=skip").run(t).
			complains(1, "(?m)^ncclbench: wrong data in "+collective).
			prints("FAILED: wrong data in 2 of 2 rows")
	}
}

func TestCorruptionFailsEveryCommand(t *testing.T) {
	for _, args := range []string{
		"smoke -e 64K",
		"diagnose -e 64K --threshold 99",
		"allreduce -b 64K -e 64K --duration 1m",
	} {
		withFault(t, openMPI(t), 3, args, "PLANT=queued", "PLANT_RANK=2").run(t).
			complains(1, "(?m)^ncclbench: wrong data in allreduce").prints("FAIL")
	}
}

func TestRareCorruptionIsFound(t *testing.T) {
	const soak = "allreduce -b 1M -e 1M --duration 10s"
	const scan = "diagnose -e 64K --threshold 99"
	for range repeats(2) {
		withFault(t, openMPI(t), 2, soak, "PLANT=rare", "PLANT_EVERY=1000").run(t).
			complains(1, "(?m)^ncclbench: wrong data in allreduce")
		withFault(t, openMPI(t), 3, scan, "PLANT=rare", "PLANT_EVERY=50", "PLANT_RANK=1").run(t).
			complains(1, "(?m)^ncclbench: wrong data in").prints("FAIL")
	}
}

func TestOneWrongByteIsOneElementOnItsRank(t *testing.T) {
	const args = "allreduce -b 16K -e 16K -c 3 --format json"
	p := withFault(t, openMPI(t), 3, args, "PLANT=always", "PLANT_RANK=2").run(t).exits(1)
	for _, row := range p.result().Results {
		if row.WrongElements != 1 || row.Fault.Rank != 2 || row.Fault.Offset != 8192 {
			p.fail("%s has %d wrong elements, the first at %s",
				row.Case, row.WrongElements, row.Fault)
		}
	}
}

// leadsWithWrongData requires a saved run that failed and was cut short. Its reason must give the
// wrong data first, and then what ended the run.
func leadsWithWrongData(p *process, saved, ending string) {
	p.t.Helper()
	run, err := readResult(saved)
	must(p.t, err)
	reason := regexp.MustCompile(
		`^wrong data in allreduce .* rank 2 on .*\nThe run also ended with this: ` + ending)
	failedEarly := run.ExitCode == 1 && run.Status == result.Failed && run.CutShort
	if !reason.MatchString(run.Reason) || !failedEarly {
		p.fail("saved status %s, code %d and reason %q", run.Status, run.ExitCode, run.Reason)
	}
}

func TestWrongDataOutlivesAHang(t *testing.T) {
	saved := filepath.Join(t.TempDir(), "result.json")
	must(t, os.WriteFile(saved, []byte("yesterday's"), 0o644))
	args := "allreduce -e 1K -n 5 -T 2 --format nccl-tests --save " + saved
	p := withFault(t, openMPI(t), 3, args, "PLANT=thenhang", "PLANT_RANK=2").run(t)
	p.complains(1,
		`(?m)^ncclbench: wrong data in .* rank 2 on .*\nThe run also ended with this: timed out`)
	if strings.Contains(p.stdout.String(), "Out of bounds values") {
		p.fail("a run that was cut short has a footer")
	}
	leadsWithWrongData(p, saved, "timed out")
}

func TestWrongDataOutlivesALostRank(t *testing.T) {
	for _, victim := range []int{0, 2} {
		l := withFault(t, openMPI(t), 3, "allreduce -e 1K -n 5", "PLANT=thenhang", "PLANT_RANK=2")
		job := startEndlessSweep(t, l, noCommands)
		job.eventually("the wrong data to be saved", func() bool {
			run, err := readResult(job.saved)
			return err == nil && run.WrongData != ""
		})
		job.signal(victim, syscall.SIGKILL)
		job.ends()
		job.says(`(?m)^ncclbench: wrong data in`)
		leadsWithWrongData(job.process, job.saved, ".*stopped answering")
	}
}

func TestCallsThatSlowDownAreNotStuck(t *testing.T) {
	const sweep = "sendrecv allreduce -b 8 -e 8 -T 2 -n 500 --format json"
	withFault(t, openMPI(t), 2, "run "+sweep, "PLANT=slowdown").run(t).passes(2, 2)
	l := launch{args: "allreduce -g 2 -b 8 -e 8 -T 2 -n 500 --format json"}
	onFakes(t, l, "FAKE_FAULT=slowdown").run(t).passes(2, 1)
}

func TestASoakCountsItsChecksAndKeepsItsStalls(t *testing.T) {
	const args = "allreduce -b 1M -e 1M -n 20 --duration 4s --format json"
	p := withFault(t, openMPI(t), 2, args, "PLANT=stall", "PLANT_EVERY=131").run(t)
	run := p.soaks()
	cycles := int64(run.Soak.Cycles)
	// In each cycle, both placements check one untimed call and a batch of 20, on 2 ranks.
	want := result.Verified{Operations: 42 * cycles, Timed: 40 * cycles, Bytes: 84 * cycles << 20}
	if run.Verified != want {
		p.fail("%d cycles verified %+v, want %+v", cycles, run.Verified, want)
	}
	long := 0
	for _, stall := range run.Soak.Stalls {
		if stall.Seconds > 0.3 {
			long++
		}
	}
	if long < 5 || run.Soak.StallCount != len(run.Soak.Stalls) {
		p.fail("want five stalls of half a second, got %+v", run.Soak)
	}
}

func TestExchangesStayOutOfGosMemory(t *testing.T) {
	p := withFault(t, openMPI(t), 2, "allreduce -e 64K", "PLANT=buffers").run(t)
	p.exits(0).says(`used \d+ buffers`)
	match := regexp.MustCompile(`used (\d+) buffers`).FindStringSubmatch(p.stderr.String())
	count, err := strconv.Atoi(match[1])
	must(t, err)
	if count != 2 {
		p.fail("MPI was given %d different buffers, want the two that are never freed", count)
	}
}

func TestMPIsRankZeroReports(t *testing.T) {
	saved := filepath.Join(t.TempDir(), "result.json")
	args := "allreduce -e 64 --format json --save " + saved
	withFault(t, openMPI(t), 3, args, "PLANT=reversed").run(t).passes(3, 1)
	if run, err := readResult(saved); err != nil || run.Status != result.OK {
		t.Errorf("saved %+v, %v", run, err)
	}
}

func TestCrayMPICHStarts(t *testing.T) {
	root := t.TempDir()
	must(t, os.Mkdir(root+"/lib", 0o755))
	library, err := os.ReadFile(wrappedMPI(t, mpich(t)))
	must(t, err)
	must(t, os.WriteFile(root+"/lib/libmpi_gnu_123.so.12", library, 0o644))
	env := []string{"CRAY_MPICH_DIR=" + root, "MPICH_GPU_SUPPORT_ENABLED=1", "PLANT=cray"}
	const args = "allreduce --backend mpi -e 8 --format json"
	p := launch{by: mpich(t), ranks: 2, args: args, env: env}.run(t)
	path := p.passes(2, 1).Libraries.MPI.Path
	if !strings.HasSuffix(path, "libmpi_gnu_123.so.12") {
		p.fail("loaded %s", path)
	}
}
