package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestLaunchersOwnLibraryIsChosen(t *testing.T) {
	underBothMPIs(t, func(t *testing.T, by *launcher) {
		program, err := exec.LookPath(by.command[0])
		must(t, err)
		root := filepath.Dir(filepath.Dir(program))
		library := libraryOf(t, by)
		if !strings.HasPrefix(library, root+"/lib") {
			t.Errorf("under %s, the library is %s", program, library)
		}
	})
}

// underSlurm skips a test outside scripts/with-slurm.sh.
func underSlurm(t *testing.T) {
	if os.Getenv("SLURM_CONF") == "" {
		t.Skip("no Slurm")
	}
}

func srun(pmi string) *launcher {
	return &launcher{name: "srun", command: []string{"srun", "--mpi=" + pmi}}
}

func TestSlurm(t *testing.T) {
	underSlurm(t)
	const sweep = "run allreduce alltoallv --backend mpi -e 1K -n 1 --format json"
	for pmi, library := range map[string]string{"pmix": "Open MPI", "pmi2": "MPICH"} {
		run := launch{by: srun(pmi), ranks: 3, args: sweep}.run(t).passes(3, 2)
		if !strings.HasPrefix(run.Libraries.MPI.Version, library) {
			t.Errorf("with %s, the library is %s", pmi, run.Libraries.MPI.Version)
		}
	}
	launch{by: srun("none"), ranks: 2, args: sweep}.run(t).complains(3, "Give srun a PMI")

	const onGPUs = "allreduce -g 2 -e 1K -n 1 --format json"
	plain := onFakes(t, launch{by: srun("none"), ranks: 2, args: onGPUs}, noMPI)
	joinedOverTCP(t, plain.run(t).passes(4, 1), "srun")
	plain.args = "allreduce -e 8 -n 1 --alone"
	if output := plain.run(t).exits(0).stdout.String(); strings.Count(output, "1 on 1 host") != 2 {
		t.Errorf("with --alone, want two jobs of one rank:\n%s", output)
	}
	onFakes(t, launch{by: srun("pmix"), ranks: 2, args: onGPUs}, noMPI).run(t).
		complains(3, "use srun --mpi=none")

	example, err := filepath.Abs("../scripts/example.sbatch")
	must(t, err)
	t.Chdir(t.TempDir())
	launch{
		program: "sbatch",
		args:    "--wait --ntasks 2 " + example + " --backend mpi -e 1K",
		env:     []string{pathWithBinary()},
	}.run(t).exits(0)
	launch{args: "report results --format json"}.run(t).passes(2, 1)
}

func TestSlurmHealthCheckDrainsOnlyOnABadVerdict(t *testing.T) {
	underSlurm(t)
	script, err := filepath.Abs("../scripts/slurm-health-check.sh")
	must(t, err)
	t.Cleanup(func() { _ = command("scontrol", "update", "NodeName=localhost", "State=RESUME") })
	for _, c := range []struct {
		env  string
		code int
	}{
		{env: noEnv, code: 0},
		{env: "NCCLBENCH_NCCL_LIB=/absent", code: 3},
		{env: "FAKE_FAULT=corrupt", code: 1},
	} {
		check := launch{by: srun("none"), ranks: 1, program: script, args: "-e 64K"}
		p := onFakes(t, check, pathWithBinary(), "FAKE_GPUS=0,1", "FAKE_FAULT_GPU=1", c.env).run(t)
		p.exits(c.code)
		node := launch{program: "sinfo", args: "--noheader --format %T:%E"}.run(t).stdout.String()
		if strings.HasPrefix(node, "drain") != (c.code == 1) {
			p.fail("with %s, the node is %s", c.env, node)
		}
		t.Log(node)
	}
}
