package gpu

import (
	"errors"
	"slices"

	"ncclbench/internal/cuda/nvml"
	"ncclbench/internal/result"
)

var pciePaths = map[nvml.Ancestor]result.Path{
	nvml.SameBoard:       result.OnePCIeSwitch,
	nvml.OneSwitch:       result.OnePCIeSwitch,
	nvml.SeveralSwitches: result.SeveralPCIeSwitches,
	nvml.HostBridge:      result.PCIeHostBridge,
	nvml.NUMANode:        result.WithinNUMANode,
	nvml.System:          result.AcrossNUMANodes,
}

// wiredGPU is a GPU with the far ends of its active NVLinks.
type wiredGPU struct {
	nvml.Device
	farEnds []nvml.Device
}

// Paths implements backend.Driver.
func (d *Driver) Paths(addresses []string) ([][]result.Path, error) {
	library, err := nvml.Start()
	if err != nil {
		return nil, err
	}
	var gpus []wiredGPU
	for _, address := range addresses {
		device, err := library.Device(address)
		if err != nil {
			return nil, err
		}
		gpus = append(gpus, wiredGPU{Device: device, farEnds: library.NVLinks(device)})
	}
	return pathsAmong(gpus, library.CommonAncestor)
}

// pathsAmong returns the path from each GPU to each other GPU.
func pathsAmong(
	gpus []wiredGPU, commonAncestor func(a, b nvml.Device) (nvml.Ancestor, error),
) ([][]result.Path, error) {
	if hasLostNVLinks(gpus) {
		return nil, errors.New("some GPUs have fewer active NVLinks than others")
	}
	paths := make([][]result.Path, len(gpus))
	for i, from := range gpus {
		paths[i] = make([]result.Path, len(gpus))
		for j, to := range gpus {
			switch {
			case i == j:
			case from.linksTo(to.Device) > 0:
				paths[i][j] = result.NVLinks(from.linksTo(to.Device))
			case from.onSwitch() && to.onSwitch():
				paths[i][j] = result.NVSwitch
			default:
				ancestor, err := commonAncestor(from.Device, to.Device)
				if err != nil {
					return nil, err
				}
				paths[i][j] = pciePaths[ancestor]
			}
		}
	}
	return paths, nil
}

// hasLostNVLinks reports whether the GPUs are on a board that wires them all alike, and yet differ
// in their active NVLinks. The driver then describes a fault, which must not excuse a slow link.
// A bridge joins only two GPUs, and may be left out by design.
func hasLostNVLinks(gpus []wiredGPU) bool {
	onBoard := slices.ContainsFunc(gpus, func(g wiredGPU) bool {
		hasOneBridge := g.farEnds == nil || g.linksTo(g.farEnds[0]) == len(g.farEnds)
		return g.onSwitch() || !hasOneBridge
	})
	return onBoard && slices.ContainsFunc(gpus, func(g wiredGPU) bool {
		return len(g.farEnds) != len(gpus[0].farEnds)
	})
}

// onSwitch reports whether all of a GPU's NVLinks lead to something other than a GPU.
func (g wiredGPU) onSwitch() bool {
	return g.farEnds != nil && g.linksTo(nvml.NotAGPU) == len(g.farEnds)
}

func (g wiredGPU) linksTo(farEnd nvml.Device) (links int) {
	for _, end := range g.farEnds {
		if end == farEnd {
			links++
		}
	}
	return links
}
