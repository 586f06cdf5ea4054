package gpu

import (
	"os"
	"slices"
	"testing"

	"ncclbench/internal/cuda"
	"ncclbench/internal/cuda/nvml"
	"ncclbench/internal/result"
)

// wired returns GPUs numbered from 1, each with the given far ends.
func wired(farEnds ...[]nvml.Device) (gpus []wiredGPU) {
	for i, ends := range farEnds {
		gpus = append(gpus, wiredGPU{Device: nvml.Device(i + 1), farEnds: ends})
	}
	return gpus
}

func TestPathsFromTheFirstGPU(t *testing.T) {
	type ends = []nvml.Device
	onSwitch := ends{nvml.NotAGPU, nvml.NotAGPU}
	const pcie = result.AcrossNUMANodes
	for name, c := range map[string]struct {
		gpus []wiredGPU
		want []result.Path // nil if the topology must not be trusted
	}{
		"PCIe":     {wired(nil, nil), []result.Path{"", pcie}},
		"NVSwitch": {wired(onSwitch, onSwitch), []result.Path{"", result.NVSwitch}},
		"one bridge": {
			wired(ends{2, 2}, ends{1, 1}, nil),
			[]result.Path{"", result.NVLinks(2), pcie},
		},
		"a ring": {
			wired(ends{2, 2, 4}, ends{1, 1, 3}, ends{4, 4, 2}, ends{3, 3, 1}),
			[]result.Path{"", result.NVLinks(2), pcie, result.NVLinks(1)},
		},
		"a GPU that lost the switch": {gpus: wired(onSwitch, onSwitch, nil)},
		"a board that lost a GPU":    {gpus: wired(ends{2, 3}, ends{1, 3}, ends{1, 2}, nil)},
	} {
		paths, err := pathsAmong(c.gpus, func(_, _ nvml.Device) (nvml.Ancestor, error) {
			return nvml.System, nil
		})
		if (err != nil) != (c.want == nil) || (err == nil && !slices.Equal(paths[0], c.want)) {
			t.Errorf("%s: got %q and error %v; want %q", name, paths, err, c.want)
		}
	}
}

func TestGPUDriverDescribesItsLinks(t *testing.T) {
	if os.Getenv("NCCLBENCH_TEST_GPU") == "" {
		t.Skip("needs a GPU")
	}
	driver, err := cuda.Load()
	if err != nil {
		t.Fatal(err)
	}
	gpus, err := driver.Devices()
	if err != nil {
		t.Fatal(err)
	}
	// With only one GPU, the path from that GPU to itself still takes every call.
	paths, err := new(Driver).Paths([]string{gpus[0].PCI, gpus[len(gpus)-1].PCI})
	if err != nil || paths[0][1] == "" {
		t.Fatalf("paths %q, error %v", paths, err)
	}
	t.Logf("the path is %q", paths[0][1])
}
