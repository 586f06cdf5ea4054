package test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"ncclbench/internal/result"
)

func TestEveryCollectiveOnMPI(t *testing.T) {
	underBothMPIs(t, func(t *testing.T, by *launcher) {
		for ranks, flags := range map[int]string{
			1: "",
			2: "-d all -o all -r all",
			3: "--counts 15,6,0 -r all",
			4: "--skew zipf:7 -r 3 -d int8 -u 1",
		} {
			collectives := 14
			if ranks == 3 { // A hypercube needs the number of ranks to be a power of two.
				collectives--
			}
			args := "run all --backend mpi -b 200 -e 100K -f 400 -n 1 --format json " + flags
			l := launch{by: by, ranks: ranks, args: args}
			for rank, found := range l.run(t).passes(ranks, collectives).Ranks {
				if found.Rank != rank || found.LocalRank != rank || found.Host == "" {
					t.Errorf("%d ranks: rank %d is %+v", ranks, rank, found)
				}
			}
		}
	})
}

func TestDefaultSweep(t *testing.T) {
	folder := t.TempDir() + "/results/"
	l := launch{
		by:    openMPI(t),
		ranks: 2,
		args:  "All_Reduce --backend mpi --save " + folder,
		env:   []string{"NCCLBENCH_NODE_NAME=rack7"},
	}
	p := l.run(t).exits(0).prints(
		`Ranks: +2 on 1 host \(rack7\)`,
		`(?m)^ +8 B +2 .* ok$`,
		`(?m)^ +64 MiB .* ok$`,
		`Peak busbw [\d.]+ GB/s at .*; latency .* at 8 B. `+
			`The data was right in \d+ operations \(\d+ of them timed\) `+
			`with [\d.]+ .iB of output.\n$`)
	files, _ := filepath.Glob(folder + "allreduce-*.json")
	if len(files) != 1 {
		p.fail("saved %v", files)
	}
	run, err := readResult(files[0])
	must(t, err)
	for _, row := range run.Results {
		hasTimes := len(row.RankTimes) == 2 && row.FirstCall != 0
		if !hasTimes || row.Stop == "" || row.Verified.Timed == 0 {
			p.fail("incomplete row %+v", row)
		}
		slowFullBatch := row.Iterations == 20 && 20*row.Time >= 100_000
		if len(row.Samples) == 1 && slowFullBatch && row.Stop == result.OutOfBudget {
			continue // A full batch that is slow is timed only once.
		}
		// A warm-up can be the third timing of a batch of one.
		tooFewSamples := len(row.Samples) < min(3, row.Iterations+1)
		outOfOrder := row.Low > row.Time || row.Time > row.High || row.High > row.Worst*1.0001
		if tooFewSamples || outOfOrder {
			p.fail("incomplete row %+v", row)
		}
	}
	launch{args: "report " + files[0]}.run(t).exits(0).
		prints("^" + regexp.QuoteMeta(p.stdout.String()) + "$")
}

func TestMethodsOnMPI(t *testing.T) {
	sweep := func(ranks int, flags string) *result.Run {
		args := "allreduce --backend mpi -b 1K -e 1K --format json " + flags
		return launch{by: openMPI(t), ranks: ranks, args: args}.run(t).passes(ranks, 1)
	}

	rows := sweep(2, "-N 3 -n 7 -m 2 -z 3 -I 1 -K 2 -C 1 -a 2").Results
	if len(rows) != 6 {
		t.Fatalf("want 6 rows, got %+v", rows)
	}
	last := rows[5]
	rightCounts := last.Cycle == 2 && last.Iterations == 7 && len(last.Tail.Times) == 7
	aboveFastestRank := float32(last.Time) > 1.001*slices.Min(last.RankTimes)
	if !rightCounts || last.CPUTime <= 0 || aboveFastestRank {
		t.Errorf("rows %+v", rows)
	}

	rows = sweep(3, "--split mod2").Results
	if len(rows) != 4 {
		t.Fatalf("want 4 rows, got %+v", rows)
	}
	if len(rows[0].RankTimes) != 2 || rows[3].Group != 1 || rows[3].BusBW != nil {
		t.Errorf("rows %+v", rows)
	}

	const soak = "allreduce --backend mpi -b 64K -e 64K --duration 1s --format json"
	run := launch{by: openMPI(t), ranks: 2, args: soak}.run(t).soaks()
	if len(run.Results) != 2 || run.Soak.Cycles < 2 || run.Seconds < 1 {
		t.Errorf("%d rows and soak %+v in %g s", len(run.Results), run.Soak, run.Seconds)
	}
}

func TestMatrixFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "traffic.csv")
	const matrix = "\ufeff# bytes\r\n0;4096;100\r\n\r\n0;0;0\r\n16;32;0\r\n"
	must(t, os.WriteFile(path, []byte(matrix), 0o644))
	args := "alltoallv --backend mpi -n 1 --format json --matrix " + path
	l := launch{by: openMPI(t), ranks: 3, args: args}
	rows := l.run(t).passes(3, 1).Results
	if len(rows) != 1 || rows[0].Bytes != 4096+96 {
		t.Errorf("rows %+v", rows)
	}
	l.program = ncclTestsProgram(t, "alltoallv_perf")
	l.args = "--backend mpi"
	l.env = []string{
		"NCCL_TESTS_ALLTOALLV_MATRIX_FILE=" + path,
		"NCCL_TESTS_ALLTOALLV_MATRIX_SCALE=2",
		"NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY=1",
	}
	l.run(t).exits(0).prints(`(?m)^ +8384 +0 +float`, `rank=1 send_bytes=0 recv_bytes=8256`)
}

// noGrace makes Open MPI signal the other ranks as soon as one rank exits. The job's message and
// exit code must survive that.
const noGrace = "OMPI_MCA_odls_base_sigkill_timeout=0"

func TestRefusalsUnderALauncher(t *testing.T) {
	withFlags := func(flags ...string) func(int, []string) []string {
		return func(rank int, command []string) []string {
			return append(command, strings.Fields(flags[rank])...)
		}
	}
	underBothMPIs(t, func(t *testing.T, by *launcher) {
		refuses := func(args string, perRank func(int, []string) []string, code int, says string) {
			t.Helper()
			l := launch{
				by:      by,
				ranks:   2,
				args:    args + " --backend mpi",
				perRank: perRank,
				env:     []string{noGrace},
			}
			l.run(t).complains(code, says)
		}
		refuses("allreduce -d flaot", nil, 2, `unknown type "flaot"`)
		refuses("allreduce", withFlags("", "--typo"), 2, `rank 1 on \S+: unknown flag: --typo`)
		refuses("allreduce", withFlags("-e 1K", "-e 2K"),
			2, `different plans: rank 0 on \S+ and rank 1 on \S+ `+
				`differ in "max_bytes": 1024 against "max_bytes": 2048`)
		refuses("reduce -r 2", nil, 2, "-r 2 is out of range")
		refuses("gatherv --counts 1,2,3", nil, 2, "3 weights for 2 ranks")
		refuses("allreduce -o avg", nil,
			2, "cannot run allreduce float avg: MPI has no such operation")
		refuses("allgather -b 8 -e 8", nil, 2, "every size rounds down to nothing")
		refuses("allreduce --save /absent/result.json", nil,
			2, "--save: cannot write /absent/result.json")
		refuses("allreduce --expect-ranks 8", nil,
			1, "--expect-ranks 8 is not met: the job has 2 ranks")
		refuses("allreduce --expect-nodes 2", nil,
			1, "--expect-nodes 2 is not met: the job has 1 node")
		refuses("allreduce -b 1K -e 1K -n 1 --min-busbw 9999", nil,
			1, `1 KiB out-of-place reached [\d.]+ GB/s busbw, below --min-busbw 9999`)
	})
}

func TestDifferentVersionsAreRefused(t *testing.T) {
	other := filepath.Join(t.TempDir(), "ncclbench")
	must(t, build(other, "-ldflags=-X ncclbench/internal/base/version.release=v0.0.1-other"))
	l := launch{by: openMPI(t), ranks: 2, args: "allreduce --backend mpi"}
	l.perRank = func(rank int, command []string) []string {
		return slices.Replace(command, 1, 2, []string{binary, other}[rank])
	}
	l.run(t).complains(3, `different versions of ncclbench: .*v0.0.1-other \(rank 1 on`)
}

// libraryOf returns the path of the MPI library that ncclbench loads under a launcher.
func libraryOf(t *testing.T, by *launcher) string {
	p := launch{by: by, ranks: 1, args: "version"}.run(t).exits(0).prints(`MPI: .*, from /`)
	return regexp.MustCompile(`MPI: .*, from (\S+)`).FindStringSubmatch(p.stdout.String())[1]
}

func TestWorldsOfOneAreRefused(t *testing.T) {
	args := "allreduce --backend mpi --mpi-lib " + libraryOf(t, openMPI(t))
	launch{by: mpich(t), ranks: 2, args: args}.run(t).
		complains(3, `MPICH's mpirun started 2 processes, but \S+ sees a world of 1`)
	// A task has these variables under srun with no PMI.
	env := []string{"SLURM_STEP_NUM_TASKS=4", "SLURM_PROCID=0"}
	launch{args: "allreduce --backend mpi", env: env}.run(t).
		complains(3, `srun started 4 .*\nGive srun a PMI`)
}

func TestMissingLibraries(t *testing.T) {
	launch{args: "allreduce --backend mpi --mpi-lib /absent/libmpi.so"}.run(t).
		complains(3, "MPI does not load from /absent/libmpi.so")
	launch{by: openMPI(t), ranks: 3, args: "allreduce --backend mpi --mpi-lib libc.so.6"}.run(t).
		complains(3, "has no MPI_Init_thread")
	version := launch{args: "version"}.run(t).stdout.String()
	if strings.Contains(version, "driver was not found") {
		launch{args: "smoke"}.run(t).
			complains(3, `(?s)driver was not found.*--backend mpi`).prints("^FAIL")
		launch{by: openMPI(t), ranks: 2, args: "allreduce"}.run(t).
			complains(3, `ranks 0-1 on \S+: The NVIDIA driver was not found`)
	}
}

func TestOutputIsNeverLostSilently(t *testing.T) {
	openMPI(t)
	const sweep = "allreduce --backend mpi -e 8 -n 1 "
	saved := filepath.Join(t.TempDir(), "result.json")
	must(t, os.WriteFile(saved, []byte("yesterday's"), 0o644))
	launch{args: sweep + "--expect-ranks 2 --save " + saved}.run(t).exits(1)
	earlier := filepath.Join(filepath.Dir(saved), ".result.json.earlier")
	if text, _ := os.ReadFile(earlier); string(text) != "yesterday's" {
		t.Errorf("a run that measured nothing kept %q of the earlier file", text)
	}
	if run, err := readResult(saved); err != nil || run.Status != result.Failed {
		t.Errorf("a run that measured nothing saved %+v, %v", run, err)
	}
	launch{args: sweep + "--save /dev/full"}.run(t).complains(3, "no space left")

	reader, closed, err := os.Pipe()
	must(t, err)
	must(t, reader.Close())
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	must(t, err)
	for _, format := range []string{"table", "json"} {
		for cause, stdout := range map[string]*os.File{
			"broken pipe":   closed,
			"no space left": full,
		} {
			cmd := launch{args: sweep + "--format " + format + " --save " + saved}.command()
			cmd.Stdout = stdout
			_ = cmd.Run() // A failure shows in the exit code.
			code := cmd.ProcessState.ExitCode()
			run, err := readResult(saved)
			must(t, err)
			savedFailure := run.ExitCode == 3 && strings.Contains(run.Reason, cause)
			if code != 3 || !savedFailure || len(run.Results) == 0 {
				t.Errorf("%s into %s: exit code %d; saved code %d and reason %q",
					format, cause, code, run.ExitCode, run.Reason)
			}
		}
	}
}

func TestDiagnoseOnSeveralHosts(t *testing.T) {
	folder := t.TempDir()
	// Half rate is far beyond this threshold, and a busy test machine's noise is not.
	scan := "diagnose --backend mpi -e 512K --threshold 30" +
		" --hostfile " + folder + "/good --exclude " + folder + "/bad"
	p := onHosts(t, 5, scan, "SLOW=2").run(t).exits(1).
		prints(`Suspect: host2 is slow: .*, \d\d% of the healthy`, "FAIL: 1 suspect: host2.")
	good, _ := os.ReadFile(folder + "/good")
	bad, _ := os.ReadFile(folder + "/bad")
	const wantGood = "host1 slots=1\nhost3 slots=1\nhost4 slots=1\nhost5 slots=1\n"
	if string(good) != wantGood || string(bad) != "host2\n" {
		p.fail("hostfile %q and exclusions %q", good, bad)
	}
	onHosts(t, 3, scan).run(t).exits(0).
		prints("the fleet is uniform. Absolute speed was not judged")
	onHosts(t, 2, scan, "SLOW=2").run(t).exits(5).prints("INCONCLUSIVE")
}
