package launcher

import "testing"

func TestDetect(t *testing.T) {
	const slurmStep = "SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=1 SLURM_STEP_NUM_NODES=2 "
	tests := []struct {
		environment string
		want        Launcher
	}{
		{
			environment: "SLURM_NTASKS=8 SLURM_PROCID=0", // a batch script
			want:        Launcher{},
		},
		{
			environment: slurmStep + "PMIX_RANK=1",
			want:        Launcher{Kind: Slurm, Rank: 1, Size: 2, OffersPMIx: true},
		},
		{
			environment: slurmStep + "PMI_SIZE=2 PMI_RANK=1",
			want:        Launcher{Kind: Slurm, Rank: 1, Size: 2},
		},
		{
			environment: slurmStep + "OMPI_COMM_WORLD_SIZE=16 OMPI_COMM_WORLD_RANK=9 " +
				"OMPI_COMM_WORLD_LOCAL_RANK=1 OMPI_COMM_WORLD_LOCAL_SIZE=8",
			want: Launcher{Kind: OpenMPI, Rank: 9, Size: 16, LocalRank: 1, LocalSize: 8},
		},
		{
			environment: slurmStep + "PMI_SIZE=4 PMI_RANK=3 MPI_LOCALNRANKS=2 MPI_LOCALRANKID=1",
			want:        Launcher{Kind: Hydra, Rank: 3, Size: 4, LocalRank: 1, LocalSize: 2},
		},
	}
	for _, test := range tests {
		if got := Detect(environment(test.environment)); got != test.want {
			t.Errorf("%s: got %+v, want %+v", test.environment, got, test.want)
		}
	}
}
