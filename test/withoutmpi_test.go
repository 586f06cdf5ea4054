package test

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ncclbench/internal/result"
)

const shortSweep = "allreduce -e 16 -n 1 --format json"

// torchVariables are those of a job of two processes on two nodes, for launch.asProcess.
func torchVariables(t *testing.T) string {
	return "RANK=# WORLD_SIZE=2 LOCAL_RANK=0 LOCAL_WORLD_SIZE=1 MASTER_ADDR=127.0.0.1 " +
		"MASTER_PORT=" + freePort(t)
}

func TestWithoutMPIEachLaunchersVariables(t *testing.T) {
	// This stands for the launcher's own store, which holds its port.
	port := freePort(t)
	store, err := net.Listen("tcp", "127.0.0.1:"+port)
	must(t, err)
	defer store.Close()

	for launcher, c := range map[string]struct{ variables, flags string }{
		"torchrun":        {variables: torchVariables(t) + " TORCHELASTIC_RUN_ID=none"},
		"torch-variables": {variables: torchVariables(t) + " MASTER_PORT=" + port},
		"kubeflow": {variables: "PET_NNODES=2 PET_NODE_RANK=# JOB_COMPLETION_INDEX=# " +
			"PET_MASTER_ADDR=localhost PET_MASTER_PORT=" + port},
		"srun": {variables: "SLURM_PROCID=# SLURM_STEP_NUM_TASKS=2 SLURM_STEP_NUM_NODES=2 " +
			"SLURM_STEP_NODELIST=127.0.0.[1-2] SLURM_STEP_ID=0 SLURM_JOB_ID=" + port},
		"indexed-job": {
			variables: "JOB_COMPLETION_INDEX=#",
			flags:     " --processes 2 --rendezvous localhost:" + freePort(t),
		},
		"manual": {flags: " --process # --processes 2 --rendezvous 127.0.0.1:" + freePort(t)},
	} {
		l := onFakes(t, launch{args: shortSweep + " -g 2" + c.flags})
		run := onlyFirstSpeaks(l.startProcesses(t, 2, c.variables)...).passes(4, 1)
		joinedOverTCP(t, run, launcher)
		if run.SharedGPU {
			t.Errorf("under %s, ranks share a GPU", launcher)
		}
	}
}

func TestWithoutMPIPodsFindTheFirstPod(t *testing.T) {
	if exec.Command("unshare", "--uts", "--mount", "true").Run() != nil {
		t.Skip("cannot make namespaces")
	}
	folder := t.TempDir()
	domain := ".job" + freePort(t) + ".team.svc.cluster.local"
	hosts := "127.0.0.1 bench-0" + domain + " bench-0\n127.0.0.1 bench-1" + domain + " bench-1\n"
	pod := "hostname bench-$JOB_COMPLETION_INDEX && mount --bind " + folder + "/hosts /etc/hosts " +
		`&& exec "$@"`
	must(t, os.WriteFile(folder+"/hosts", []byte(hosts), 0o644))
	must(t, os.WriteFile(folder+"/pod", []byte(pod), 0o644))
	args := fmt.Sprintf("--uts --mount sh %s/pod %s %s --processes 2", folder, binary, shortSweep)
	l := onFakes(t, launch{program: "unshare", args: args})
	pods := l.startProcesses(t, 2, "JOB_COMPLETION_INDEX=# FAKE_GPUS=#")
	joinedOverTCP(t, onlyFirstSpeaks(pods...).passes(2, 1), "indexed-job")
}

func TestWithoutMPIEveryCommandRuns(t *testing.T) {
	for args, want := range map[string]string{
		"run all -b 1K -e 1K -n 1":                         `(?m)^Joined: +over TCP`,
		"smoke -e 64K --share-gpu":                         `(?m)^PASS`,
		"diagnose -e 64K --threshold 100 --min-busbw 1e-6": `(?m)^PASS`,
		"tune allreduce -b 1K -e 1K --format json":         `"tried"`,
	} {
		l := onFakes(t, launch{args: args})
		if strings.HasPrefix(args, "smoke") {
			l.env = append(l.env, "FAKE_GPUS=0") // two fake GPUs may differ in speed by chance
		}
		onlyFirstSpeaks(l.startProcesses(t, 2, torchVariables(t))...).exits(0).prints(want)
	}
}

func TestWithoutMPIAcrossHosts(t *testing.T) {
	l := withoutMPIRun(t, onHosts(t, 3, shortSweep+" --share-gpu"))
	run := onFakes(t, l, l.env...).run(t).passes(3, 1)
	joinedOverTCP(t, run, "manual")
	if len(run.Hosts()) != 3 || strings.Contains(strings.Join(run.Notes, ""), "cannot reach") {
		t.Errorf("hosts %v and notes %q", run.Hosts(), run.Notes)
	}
}

func TestWithoutMPIUnderTheRealTorchrun(t *testing.T) {
	l := torchrun(t, 4, binary+" "+shortSweep)
	joinedOverTCP(t, onFakes(t, l, l.env...).run(t).passes(4, 1), "torchrun")
}

func TestWithoutMPITwoJobsAtOnce(t *testing.T) {
	first := onFakes(t, launch{args: shortSweep})
	second := onFakes(t, launch{args: shortSweep + " -g 2"})
	// The jobs differ only in their IDs. Each process 0 waits while the other job's processes call.
	firstVariables := torchVariables(t) + " TORCHELASTIC_RUN_ID=first"
	secondVariables := firstVariables + " TORCHELASTIC_RUN_ID=second"
	firstRoot := first.asProcess(0, firstVariables).start(t)
	secondJob := second.startProcesses(t, 2, secondVariables)
	onlyFirstSpeaks(firstRoot, first.asProcess(1, firstVariables).start(t)).passes(2, 1)
	onlyFirstSpeaks(secondJob...).passes(4, 1)
}

func TestWithoutMPIStrangersAndALateProcess(t *testing.T) {
	t.Parallel()
	const secret = "only-the-job-knows-this"
	variables, address := byHand(t, 3)
	variables += " NCCLBENCH_SECRET=" + secret
	l := onFakes(t, launch{args: shortSweep})
	twins := []*process{l.asProcess(1, variables).start(t), l.asProcess(1, variables).start(t)}
	root := l.asProcess(0, variables).start(t)

	var stray net.Conn
	root.eventually("the rendezvous", func() bool {
		stray, _ = net.Dial("tcp", address)
		return stray != nil
	})
	defer stray.Close()
	_, _ = io.WriteString(stray, strings.Repeat("garbage\x00\xff", 10000)) // the port may hang up
	l.asProcess(2, variables+"x").run(t).complains(2, "do not have the same NCCLBENCH_SECRET")
	root.eventually("the refusal of one twin", func() bool {
		twins[0], twins[1] = twins[1], twins[0]
		return strings.Contains(twins[0].stderr.String(), "ncclbench: ")
	})
	twins[0].wait().complains(2, "process 1 was started twice")

	onlyFirstSpeaks(root, twins[1], l.asProcess(2, variables).start(t)).passes(3, 1)
	if strings.Contains(root.stdout.String()+root.stderr.String(), secret) {
		root.fail("the secret is in the output")
	}
}

func TestWithoutMPIAMissingHostIsNamed(t *testing.T) {
	t.Parallel()
	saved := filepath.Join(t.TempDir(), "result.json")
	variables := "SLURM_PROCID=# SLURM_STEP_NUM_TASKS=3 SLURM_STEP_NODELIST=n[0-2] " +
		"SLURMD_NODENAME=n# NCCLBENCH_RENDEZVOUS=127.0.0.1:" + freePort(t)
	l := onFakes(t, launch{args: "allreduce --save " + saved})
	waiting := l.asProcess(1, variables).start(t)
	l.args += " -T 3"
	onlyFirstSpeaks(l.asProcess(0, variables).start(t), waiting).
		complains(4, `process 2 never came.* No process came from n2\.\n.*--alone`)
	run, err := readResult(saved)
	if err != nil || run.Status != result.Timeout {
		t.Errorf("saved %+v, with the error %v", run, err)
	}
}

func TestWithoutMPIAKilledProcessIsNamed(t *testing.T) {
	t.Parallel()
	for _, victim := range []int{0, 2} {
		saved := filepath.Join(t.TempDir(), "result.json")
		variables, _ := byHand(t, 3)
		l := onFakes(t, launch{args: "allreduce -e 16 -n 1 -N 0 --save " + saved})
		job := l.startProcesses(t, 3, variables)
		job[0].eventually("the first saved rows", func() bool {
			run, err := readResult(saved)
			return err == nil && len(run.Results) > 0
		})
		must(t, job[victim].cmd.Process.Kill())
		job[victim].wait()
		survivors := slices.Delete(job, victim, victim+1)
		died := fmt.Sprintf(`rank %d on \S+ stopped answering: the process died`, victim)
		reporter := onlyFirstSpeaks(survivors...).complains(3, died)
		if run, err := readResult(saved); err != nil || run.Status != result.Failed {
			reporter.fail("saved %+v, with the error %v", run, err)
		}
	}
}

func TestWithoutMPINoProcessPassesAlone(t *testing.T) {
	l := onFakes(t, launch{args: shortSweep})
	l.asProcess(0, "WORLD_SIZE=2").run(t).complains(2, "--alone or set NCCLBENCH_ALONE=1")
	l.asProcess(0, "JOB_COMPLETION_INDEX=#").run(t).complains(2, "--processes N")
	l.asProcess(0, torchVariables(t)+" NCCLBENCH_SECRET=").run(t).complains(2, "SECRET is empty")
	run := l.asProcess(1, torchVariables(t)+" NCCLBENCH_ALONE=1").run(t).passes(1, 1)
	if run.Joined.Over != result.OverNothing {
		t.Errorf("joined %+v", run.Joined)
	}
	l.args += " --alone -g 2"
	l.asProcess(1, torchVariables(t)).run(t).passes(2, 1)

	launch{args: "allreduce --backend mpi"}.asProcess(0, torchVariables(t)).run(t).
		complains(2, "needs an MPI launcher")
}

func TestWithoutMPIARefusalAppearsOnce(t *testing.T) {
	l := onFakes(t, launch{args: "allreduce --no-such-flag"})
	onlyFirstSpeaks(l.startProcesses(t, 2, torchVariables(t))...).complains(2, "unknown flag")
	l.args = "allreduce -e 1#"
	onlyFirstSpeaks(l.startProcesses(t, 2, torchVariables(t))...).complains(2, "different plans")
}
