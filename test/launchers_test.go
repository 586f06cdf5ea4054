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

// TestSlurm runs inside scripts/with-slurm.sh.
func TestSlurm(t *testing.T) {
	if os.Getenv("SLURM_CONF") == "" {
		t.Skip("no Slurm")
	}
	srun := func(pmi string) *launcher {
		return &launcher{name: "srun", command: []string{"srun", "--mpi=" + pmi}}
	}
	const sweep = "run allreduce alltoallv --backend mpi -e 1K -n 1 --format json"
	for pmi, library := range map[string]string{"pmix": "Open MPI", "pmi2": "MPICH"} {
		run := launch{by: srun(pmi), ranks: 3, args: sweep}.run(t).passes(3, 2)
		if !strings.HasPrefix(run.Libraries.MPI.Version, library) {
			t.Errorf("with %s, the library is %s", pmi, run.Libraries.MPI.Version)
		}
	}
	launch{by: srun("none"), ranks: 2, args: sweep}.run(t).complains(3, "Give srun a PMI")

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
