// Package nvml asks NVIDIA's management library how the GPUs of this host are connected.
// The library comes with the driver. Nothing here needs root or changes a setting.
package nvml

import (
	"fmt"
	"unsafe"

	"ncclbench/internal/native"
)

// Values from nvml.h.
const (
	maxNVLinks     = 18
	featureEnabled = 1
)

// Ancestor is the closest part of the PCIe tree that two GPUs have in common.
type Ancestor int32

// The values of nvmlGpuTopologyLevel_t.
const (
	SameBoard       Ancestor = 0
	OneSwitch       Ancestor = 10
	SeveralSwitches Ancestor = 20
	HostBridge      Ancestor = 30
	NUMANode        Ancestor = 40
	System          Ancestor = 50
)

// Library is NVML, started.
type Library struct {
	native *native.Library
}

// Device is NVML's handle of a GPU. A GPU always has the same handle.
type Device uintptr

// NotAGPU stands for the far end of an NVLink that does not lead to a GPU of this host.
const NotAGPU Device = 0

// Start loads and starts the library. It stays loaded, because NCCL uses it too.
func Start() (*Library, error) {
	loaded, err := native.Open("libnvidia-ml.so.1")
	if err != nil {
		return nil, err
	}
	l := &Library{native: loaded}
	return l, l.call("nvmlInit_v2")
}

// Device returns the GPU at a PCI address.
func (l *Library) Device(pci string) (device Device, err error) {
	address := append([]byte(pci), 0)
	err = l.call("nvmlDeviceGetHandleByPciBusId_v2",
		uintptr(unsafe.Pointer(&address[0])), uintptr(unsafe.Pointer(&device)))
	return device, err
}

// CommonAncestor returns where the PCIe paths of two GPUs meet.
func (l *Library) CommonAncestor(a, b Device) (ancestor Ancestor, err error) {
	err = l.call("nvmlDeviceGetTopologyCommonAncestor",
		uintptr(a), uintptr(b), uintptr(unsafe.Pointer(&ancestor)))
	return ancestor, err
}

// NVLinks returns the far end of each of a GPU's active NVLinks.
func (l *Library) NVLinks(device Device) (farEnds []Device) {
	for link := range uintptr(maxNVLinks) {
		var state int32
		// The call fails for a link that this model of GPU does not have.
		err := l.call("nvmlDeviceGetNvLinkState",
			uintptr(device), link, uintptr(unsafe.Pointer(&state)))
		if err == nil && state == featureEnabled {
			farEnds = append(farEnds, l.farEnd(device, link))
		}
	}
	return farEnds
}

func (l *Library) farEnd(device Device, link uintptr) Device {
	var remote struct { // nvmlPciInfo_t
		_                   [16]byte
		domain, bus, device uint32
		_                   [2]uint32
		_                   [32]byte
	}
	err := l.call("nvmlDeviceGetNvLinkRemotePciInfo_v2",
		uintptr(device), link, uintptr(unsafe.Pointer(&remote)))
	if err != nil {
		return NotAGPU // a switch may have no PCI address on this host
	}
	gpu, err := l.Device(fmt.Sprintf("%x:%x:%x.0", remote.domain, remote.bus, remote.device))
	if err != nil {
		return NotAGPU
	}
	return gpu
}

//go:uintptrescapes
func (l *Library) call(name string, args ...uintptr) error {
	if err := l.native.Require(name); err != nil {
		return err
	}
	if code := int32(l.native.Func(name).Call(args...)); code != 0 {
		text := native.Address(l.native.Func("nvmlErrorString").Call(uintptr(code)))
		return fmt.Errorf("%s failed: %s", name, text.CString())
	}
	return nil
}
