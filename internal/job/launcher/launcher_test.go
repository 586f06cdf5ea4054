package launcher

import (
	"strings"
	"testing"
)

func TestDetect(t *testing.T) {
	const step = "SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=1 SLURM_STEP_NUM_NODES=2 "
	for environment, want := range map[string]Launcher{
		"SLURM_NTASKS=8 SLURM_PROCID=0": {}, // a batch script
		step + "PMIX_RANK=1":            {Kind: Slurm, Rank: 1, Size: 2, OffersPMIx: true},
		step + "PMI_SIZE=2 PMI_RANK=1":  {Kind: Slurm, Rank: 1, Size: 2},
		step + "OMPI_COMM_WORLD_SIZE=16 OMPI_COMM_WORLD_RANK=9 OMPI_COMM_WORLD_LOCAL_RANK=1 OMPI_COMM_WORLD_LOCAL_SIZE=8": {
			Kind: OpenMPI, Rank: 9, Size: 16, LocalRank: 1, LocalSize: 8,
		},
		step + "PMI_SIZE=4 PMI_RANK=3 MPI_LOCALNRANKS=2 MPI_LOCALRANKID=1": {Kind: Hydra, Rank: 3, Size: 4, LocalRank: 1, LocalSize: 2},
	} {
		got := Detect(func(name string) string {
			_, rest, _ := strings.Cut(" "+environment, " "+name+"=")
			value, _, _ := strings.Cut(rest, " ")
			return value
		})
		if got != want {
			t.Errorf("%s: %+v, want %+v", environment, got, want)
		}
	}
}
