package test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"ncclbench/internal/result"
)

// noMPI makes any attempt to load MPI fail.
const noMPI = "NCCLBENCH_MPI_LIB=/absent/libmpi.so"

// freePort returns a free port of loopback that the kernel does not hand out by itself.
func freePort(t *testing.T) string {
	for range 100 {
		port := strconv.Itoa(10000 + rand.N(10000))
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			must(t, listener.Close())
			return port
		}
	}
	t.Fatal("no port is free")
	return ""
}

// byHand returns the variables of a job that meets at a new rendezvous, for launch.asProcess.
func byHand(t *testing.T, processes int) (variables, address string) {
	address = "127.0.0.1:" + freePort(t)
	const format = "NCCLBENCH_RENDEZVOUS=%s NCCLBENCH_PROCESSES=%d NCCLBENCH_PROCESS=#"
	return fmt.Sprintf(format, address, processes), address
}

// asProcess returns the launch of one process of a job with no MPI. The variables are separated by
// spaces. In them and in the arguments, # stands for the number of the process.
func (l launch) asProcess(number int, variables string) launch {
	numbered := strings.NewReplacer("#", strconv.Itoa(number))
	l.args = numbered.Replace(l.args)
	l.env = slices.Concat(l.env, []string{noMPI}, strings.Fields(numbered.Replace(variables)))
	return l
}

// startProcesses starts the processes from 0 to count-1, the highest first.
func (l launch) startProcesses(t *testing.T, count int, variables string) []*process {
	processes := make([]*process, count)
	for number := range slices.Backward(processes) {
		processes[number] = l.asProcess(number, variables).start(t)
	}
	return processes
}

// onlyFirstSpeaks waits for the processes, and returns the first. The others must have its exit
// code, and must print no result and no error.
func onlyFirstSpeaks(processes ...*process) *process {
	first := processes[0].wait()
	first.t.Helper()
	for _, other := range processes[1:] {
		other.wait().exits(first.code)
		if other.stdout.String() != "" || strings.Contains(other.stderr.String(), "ncclbench: ") {
			other.fail("a second process has reported")
		}
	}
	return first
}

func joinedOverTCP(t *testing.T, run *result.Run, launcher string) {
	t.Helper()
	want := result.Joined{Over: result.OverTCP, Launcher: launcher}
	if run.Joined != want || run.Libraries.MPI != (result.Library{}) {
		t.Errorf("joined %+v with MPI %+v, want %+v", run.Joined, run.Libraries.MPI, want)
	}
}

// standInForMPIRun takes the arguments that scripts/hosts.sh gives mpirun. It starts one process
// on each of the hosts with --rendezvous, and fails if any process does.
const standInForMPIRun = `#!/usr/bin/env bash
while [[ $1 != -n ]]; do shift; done
count=$2
shift 2
pids=()
for n in $(seq "$count" -1 1); do
  $OMPI_MCA_plm_rsh_agent "host$n" "$@" \
    --rendezvous 192.0.2.1:29000 --process $((n - 1)) --processes "$count" &
  pids+=($!)
done
trap 'kill "${pids[@]}"' TERM
status=0
for pid in "${pids[@]}"; do wait "$pid" || status=$?; done
exit $status
`

// withoutMPIRun changes a launch on pretend hosts, so that it uses no mpirun and no MPI library.
func withoutMPIRun(t *testing.T, l launch) launch {
	script := filepath.Join(t.TempDir(), "stand-in")
	must(t, os.WriteFile(script, []byte(standInForMPIRun), 0o755))
	l.env = slices.Concat(l.env, []string{"MPIRUN=" + script, noMPI})
	return l
}

// torchrun returns a launch of a command by the real torchrun. Without PyTorch, it skips the test.
func torchrun(t *testing.T, processes int, command string) launch {
	const findsTorch = `import importlib.util as u; raise SystemExit(not u.find_spec("torch"))`
	if exec.Command("python3", "-c", findsTorch).Run() != nil {
		t.Skip("PyTorch is not installed")
	}
	const format = "-m torch.distributed.run --master-addr 127.0.0.1 --master-port %s " +
		"--nproc-per-node %d --no-python %s"
	return launch{
		program: "python3",
		args:    fmt.Sprintf(format, freePort(t), processes, command),
		env:     []string{noMPI},
	}
}
