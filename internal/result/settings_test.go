package result

import (
	"maps"
	"slices"
	"testing"
)

func TestSettingsLeaveOutSecrets(t *testing.T) {
	settings := Settings([]string{
		// These affect speed.
		"NCCL_IB_PKEY=1",
		"FI_PROVIDER=efa",
		"OMPI_MCA_btl=self",
		"CUDA_VISIBLE_DEVICES=0",
		// These may be secret.
		"NCCL_API_TOKEN=x",
		"FI_CXI_AUTH_KEY=x",
		"OMPI_MCA_orte_precondition_transports=x",
		// These do not match any prefix.
		"HOME=/root",
		"FILE=x",
		"NCCLBENCH_MPI_LIB=x",
	})
	got := slices.Sorted(maps.Keys(settings))
	want := []string{"CUDA_VISIBLE_DEVICES", "FI_PROVIDER", "NCCL_IB_PKEY", "OMPI_MCA_btl"}
	if !slices.Equal(got, want) {
		t.Errorf("kept %v, want %v", got, want)
	}
}
