// Package launcher reads what mpirun, srun and their like tell a process about its job.
package launcher

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// Kind is a family of launchers.
type Kind string

// The launchers.
const (
	None    Kind = ""
	OpenMPI Kind = "Open MPI's mpirun"
	Hydra   Kind = "MPICH's mpirun" // and those of Intel MPI, MVAPICH and Cray
	Slurm   Kind = "srun"
	PMIx    Kind = "a PMIx launcher"
)

// Launcher is the launcher's own view of this process.
type Launcher struct {
	Kind Kind
	// Size and LocalSize are 0 where the launcher does not say.
	Rank, Size           int
	LocalRank, LocalSize int
	// OffersPMIx is set where Open MPI can start; MPICH's relatives mostly speak PMI.
	OffersPMIx bool
}

// Detect reads the environment. mpirun inside a Slurm job inherits Slurm's
// variables, so its own are looked at first.
func Detect(getenv func(string) string) Launcher {
	number := func(names ...string) int {
		for _, name := range names {
			if value, err := strconv.Atoi(getenv(name)); err == nil {
				return value
			}
		}
		return 0
	}
	l := Launcher{OffersPMIx: getenv("PMIX_RANK") != ""}
	hydra := getenv("MPI_LOCALNRANKS") != "" || getenv("PALS_RANKID") != "" || getenv("MV2_COMM_WORLD_SIZE") != ""
	switch {
	case getenv("OMPI_COMM_WORLD_SIZE") != "":
		l.Kind, l.Rank, l.Size = OpenMPI, number("OMPI_COMM_WORLD_RANK"), number("OMPI_COMM_WORLD_SIZE")
		l.LocalRank, l.LocalSize = number("OMPI_COMM_WORLD_LOCAL_RANK"), number("OMPI_COMM_WORLD_LOCAL_SIZE")
	case !hydra && getenv("SLURM_STEP_NUM_TASKS") != "": // a batch script itself is no step
		l.Kind, l.Rank, l.Size = Slurm, number("SLURM_PROCID"), number("SLURM_STEP_NUM_TASKS")
		l.LocalRank = number("SLURM_LOCALID")
		if number("SLURM_STEP_NUM_NODES") == 1 {
			l.LocalSize = l.Size
		}
	case hydra || getenv("PMI_SIZE") != "":
		l.Kind = Hydra
		l.Rank = number("PMI_RANK", "PMI_ID", "PALS_RANKID", "MV2_COMM_WORLD_RANK")
		l.Size = number("PMI_SIZE", "MV2_COMM_WORLD_SIZE")
		l.LocalRank = number("MPI_LOCALRANKID", "PALS_LOCAL_RANKID", "MV2_COMM_WORLD_LOCAL_RANK")
		l.LocalSize = number("MPI_LOCALNRANKS", "PALS_LOCAL_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE")
	case l.OffersPMIx:
		l.Kind, l.Rank = PMIx, number("PMIX_RANK")
	}
	return l
}

// Alone reports whether this process is known to be the whole job.
func (l Launcher) Alone() bool { return l.Kind == None || l.Size == 1 }

// OneHost reports whether every process is known to run on this host.
func (l Launcher) OneHost() bool { return l.Alone() || l.Size > 0 && l.LocalSize == l.Size }

// CheckWorld returns an error if MPI's world is not the job that the launcher
// started. A mismatched library makes many worlds of one rank, each of which would pass.
func (l Launcher) CheckWorld(size int, library string) error {
	if l.Kind == None || l.Size == size || l.Size == 0 && l.Rank < size {
		return nil
	}
	fix := "Use the mpirun that belongs to this library, or name the launcher's own library with --mpi-lib"
	if l.Kind == Slurm {
		fix = "Give srun a PMI: --mpi=pmix for Open MPI, or --mpi=pmi2 for MPICH (srun --mpi=list shows them)"
	}
	return fmt.Errorf("%s started %d processes, but %s sees a world of %d.\n%s", l.Kind, max(l.Size, l.Rank+1), library, size, fix)
}

var launcherProgram = regexp.MustCompile(`^(mpirun|mpiexec|orterun|orted|prte|hydra_pmi_proxy)`)

// Installation returns the folder above the bin/ of the mpirun, or its daemon,
// that started this process. It returns "" if there is none, or if it is the
// system's, whose libraries the loader finds.
func Installation() string {
	for pid := os.Getppid(); pid > 1; pid = parent(pid) {
		program, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
		if err == nil && launcherProgram.MatchString(filepath.Base(program)) {
			if root := filepath.Dir(filepath.Dir(program)); root != "/usr" {
				return root
			}
			break
		}
	}
	return ""
}

func parent(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // a vanished process has no parent
	_, rest, _ := strings.Cut(string(status), "\nPPid:")
	var ppid int
	_, _ = fmt.Sscan(rest, &ppid)
	return ppid
}
