package result

import (
	"maps"
	"slices"
	"testing"
)

func TestSettingsLeaveOutSecrets(t *testing.T) {
	got := Settings([]string{
		"NCCL_IB_PKEY=1", "FI_PROVIDER=efa", "OMPI_MCA_btl=self", "CUDA_VISIBLE_DEVICES=0",
		"HOME=/root", "NCCL_API_TOKEN=x", "FI_CXI_AUTH_KEY=x", "FILE=x", "OMPI_MCA_orte_precondition_transports=x", "NCCLBENCH_MPI_LIB=x",
	})
	if names := slices.Sorted(maps.Keys(got)); !slices.Equal(names, []string{"CUDA_VISIBLE_DEVICES", "FI_PROVIDER", "NCCL_IB_PKEY", "OMPI_MCA_btl"}) {
		t.Errorf("kept %v", names)
	}
}
