// Package test has the end-to-end tests. They start the real binary, alone and under real
// launchers, and check its output, its exit code and the files that it saves.
//
// A launch describes one start of ncclbench. Running a launch gives a process, whose methods are
// the assertions. They can be chained, and the first one that fails ends the test.
//
// Most tests need no GPU. They use the mpi backend, or the fakes: stand-ins for the CUDA driver
// and NCCL, built from testdata/fakegpu. The tests named TestGPU need a real GPU, and run from
// the bundle that `make gpu-tests` builds.
package test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"ncclbench/internal/result"
)

// launchLimit ends a launch that hangs, so that its test fails with its output.
const launchLimit = 150 * time.Second

var (
	binary  = os.Getenv("NCCLBENCH_TEST_BINARY")
	scratch string
)

func TestMain(m *testing.M) {
	var err error
	scratch, err = os.MkdirTemp("", "ncclbench-test")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	if binary == "" {
		binary = filepath.Join(scratch, "ncclbench")
		if err := build(binary); err != nil {
			panic(err)
		}
	}
	// Keep every connection on loopback, and let root run more ranks than there are cores.
	for _, setting := range []string{
		"NCCL_SOCKET_IFNAME=lo",
		"NCCL_IB_DISABLE=1",
		"OMPI_MCA_btl=self,vader",
		"OMPI_MCA_oob_tcp_if_include=lo",
		"UCX_TLS=self,sm",
		"OMPI_ALLOW_RUN_AS_ROOT=1",
		"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
		"OMPI_MCA_mpi_yield_when_idle=1",
		"OMPI_MCA_odls_base_sigkill_timeout=0", // saves 2 s after each launch that fails
		"GORACE=halt_on_error=1 atexit_sleep_ms=0",
	} {
		name, value, _ := strings.Cut(setting, "=")
		_ = os.Setenv(name, value)
	}
	m.Run()
}

// build compiles the tool, with the race detector if the tests have it.
func build(path string, flags ...string) error {
	info, _ := debug.ReadBuildInfo()
	if slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		flags = append(flags, "-race")
	}
	args := slices.Concat([]string{"build", "-o", path}, flags, []string{"ncclbench/cmd/ncclbench"})
	return command("go", args...)
}

func command(name string, args ...string) error {
	if output, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", name, err, output)
	}
	return nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// skipMissing skips a test that needs something that `make test` installs. In CI, the test fails.
func skipMissing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("%s is not installed", what)
	}
	t.Skipf("%s is not installed", what)
}

// launcher is a command such as mpirun. It takes -n, and colons between the ranks' commands.
type launcher struct {
	name    string
	command []string
}

// findLauncher returns the first of the programs whose --version output matches versionPattern.
func findLauncher(t testing.TB, name, versionPattern string, programs, flags []string) *launcher {
	t.Helper()
	for _, program := range programs {
		version, err := exec.Command(program, "--version").CombinedOutput()
		if err == nil && regexp.MustCompile(versionPattern).Match(version) {
			return &launcher{name: name, command: append([]string{program}, flags...)}
		}
	}
	skipMissing(t, name)
	return nil
}

func openMPI(t testing.TB) *launcher {
	programs := []string{os.Getenv("NCCLBENCH_TEST_OPENMPI"), "mpirun.openmpi", "mpirun"}
	flags := []string{"--oversubscribe", "--bind-to", "none"}
	return findLauncher(t, "openmpi", "Open MPI|OpenRTE", programs, flags)
}

func mpich(t testing.TB) *launcher {
	programs := []string{os.Getenv("NCCLBENCH_TEST_MPICH"), "mpirun.mpich", "mpirun"}
	return findLauncher(t, "mpich", "HYDRA", programs, nil)
}

func underBothMPIs(t *testing.T, test func(*testing.T, *launcher)) {
	t.Run("openmpi", func(t *testing.T) { test(t, openMPI(t)) })
	t.Run("mpich", func(t *testing.T) { test(t, mpich(t)) })
}

// launch describes one start of the tool.
type launch struct {
	// by is the launcher, or nil to start the program directly.
	by    *launcher
	ranks int
	// args are split at spaces.
	args string
	env  []string
	// program replaces the binary.
	program string
	// perRank changes one rank's command, which starts with "env".
	perRank func(rank int, command []string) []string
}

func (l launch) command() *exec.Cmd {
	own := append([]string{binary}, strings.Fields(l.args)...)
	if l.program != "" {
		own[0] = l.program
	}
	words := own
	if l.by != nil && l.perRank == nil {
		words = slices.Concat(l.by.command, []string{"-n", strconv.Itoa(l.ranks)}, own)
	} else if l.by != nil {
		words = l.by.command
		for rank := range l.ranks {
			rankCommand := l.perRank(rank, append([]string{"env"}, own...))
			words = slices.Concat(words, []string{"-n", "1"}, rankCommand, []string{":"})
		}
		words = words[:len(words)-1]
	}
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Env = append(os.Environ(), l.env...)
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// noEnv is a variable with no effect, for a rank or a case that needs no setting.
const noEnv = "A=1"

// pathWithBinary returns a PATH setting under which a shell finds the binary under test.
func pathWithBinary() string {
	return "PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH")
}

// rankEnv gives each rank its own variables, separated by spaces.
func rankEnv(settings ...string) func(int, []string) []string {
	return func(rank int, command []string) []string {
		return slices.Insert(command, 1, strings.Fields(settings[rank])...)
	}
}

// transcript is output that a test may read while the launch writes it.
type transcript struct {
	sync.Mutex
	text bytes.Buffer
}

func (s *transcript) Write(text []byte) (int, error) {
	s.Lock()
	defer s.Unlock()
	return s.text.Write(text)
}

func (s *transcript) String() string {
	s.Lock()
	defer s.Unlock()
	return s.text.String()
}

// process is a launch that has started.
type process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr transcript
	limit          *time.Timer
	code           int
}

func (l launch) start(t testing.TB) *process {
	t.Helper()
	p := &process{t: t, cmd: l.command()}
	p.cmd.Stdout = &p.stdout
	p.cmd.Stderr = &p.stderr
	must(t, p.cmd.Start())
	stop := func() { _ = p.cmd.Process.Signal(syscall.SIGTERM) }
	p.limit = time.AfterFunc(launchLimit, stop)
	t.Cleanup(stop)
	return p
}

func (l launch) run(t testing.TB) *process {
	t.Helper()
	return l.start(t).wait()
}

func (p *process) wait() *process {
	p.t.Helper()
	_ = p.cmd.Wait() // A failure shows in the exit code.
	p.code = p.cmd.ProcessState.ExitCode()
	endedInTime := p.limit.Stop()
	if !endedInTime {
		p.fail("the launch hung")
	}
	return p
}

func (p *process) fail(format string, args ...any) {
	p.t.Helper()
	tail := func(s *transcript) string { return s.String()[max(0, len(s.String())-2500):] }
	p.t.Fatalf("%s: %s\n--- stdout\n%s\n--- stderr\n%s",
		strings.Join(p.cmd.Args, " "), fmt.Sprintf(format, args...),
		tail(&p.stdout), tail(&p.stderr))
}

func (p *process) exits(code int) *process {
	p.t.Helper()
	if p.code != code {
		p.fail("exit code %d, want %d", p.code, code)
	}
	return p
}

// says requires each pattern to match standard error exactly once.
func (p *process) says(patterns ...string) *process {
	p.t.Helper()
	for _, pattern := range patterns {
		found := len(regexp.MustCompile(pattern).FindAllString(p.stderr.String(), -1))
		if found != 1 {
			p.fail("stderr matches %q %d times, want once", pattern, found)
		}
	}
	return p
}

// complains requires the exit code, exactly one error message, and one match of the pattern.
func (p *process) complains(code int, pattern string) *process {
	p.t.Helper()
	return p.exits(code).says("(?m)^ncclbench: ", pattern)
}

// prints requires each pattern to match standard output.
func (p *process) prints(patterns ...string) *process {
	p.t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(p.stdout.String()) {
			p.fail("stdout does not match %q", pattern)
		}
	}
	return p
}

func (p *process) decode(into any) {
	p.t.Helper()
	if err := json.Unmarshal([]byte(p.stdout.String()), into); err != nil {
		p.fail("stdout is not JSON: %v", err)
	}
}

func (p *process) result() (run *result.Run) {
	p.t.Helper()
	p.decode(&run)
	return run
}

// passes requires a successful JSON result on standard output, with the given numbers of ranks and
// collectives. Every row must have a time and correct data.
func (p *process) passes(ranks, collectives int) *result.Run {
	p.t.Helper()
	run := p.exits(0).result()
	seen := map[string]bool{}
	for _, row := range run.Results {
		seen[row.Collective] = true
		if row.Check != result.Correct || row.Time <= 0 {
			p.fail("%s: check %s, time %g", row.Case, row.Check, row.Time)
		}
	}
	if run.Status != result.OK || len(run.Ranks) != ranks || len(seen) != collectives {
		p.fail("status %s with %d ranks and %d collectives, want ok with %d and %d",
			run.Status, len(run.Ranks), len(seen), ranks, collectives)
	}
	return run
}

func readResult(path string) (run *result.Run, err error) {
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &run)
	}
	return run, err
}

// eventually polls until done returns true, and fails the test if that takes too long.
func (p *process) eventually(what string, done func() bool) {
	p.t.Helper()
	for started := time.Now(); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Since(started) > launchLimit/3 {
			p.fail("gave up waiting for %s", what)
		}
	}
}

// repeats returns the number of launches for a test that looks for occasional failures.
func repeats(usual int) int {
	if count, err := strconv.Atoi(os.Getenv("NCCLBENCH_TEST_REPEATS")); err == nil {
		return count
	}
	return usual
}
