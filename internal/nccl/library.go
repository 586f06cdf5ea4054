// Package nccl binds NCCL, and reads what its log says about the choices it made.
package nccl

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"unsafe"

	"ncclbench/internal/launcher"
	"ncclbench/internal/native"
)

// Version is NCCL's version code: 22803 is 2.28.3.
type Version int

// The versions that brought what ncclbench uses.
const (
	Oldest            Version = 21700 // a config with channel counts
	WithRegistration  Version = 21900
	WithFP8           Version = 22400
	WithScopedAlgo    Version = 22400 // NCCL_ALGO=allreduce:tree
	WithWindows       Version = 22700
	WithCTAPolicy     Version = 22700
	WithZeroCTAPolicy Version = 22800
	WithSharedGPU     Version = 23000
	WithMaxP2PPeers   Version = 23000
)

func (v Version) String() string {
	if v < 10000 { // before 2.9 the minor version had one digit
		return fmt.Sprintf("%d.%d.%d", v/1000, v%1000/100, v%100)
	}
	return fmt.Sprintf("%d.%d.%d", v/10000, v%10000/100, v%100)
}

// Library is a loaded NCCL.
type Library struct {
	Path    string
	Version Version

	native *native.Library
}

func search(named string) native.Search {
	const wheel = "lib/python3*/*-packages/nvidia/nccl/lib"
	var python, user string
	if program, err := exec.LookPath("python3"); err == nil {
		python = filepath.Dir(filepath.Dir(program))
	}
	if home, err := os.UserHomeDir(); err == nil {
		user = filepath.Join(home, ".local")
	}
	return native.Search{
		What: "NCCL", Named: named, Names: []string{"libnccl.so.2"},
		Places: slices.Concat(
			native.Home("NCCL_HOME", "build/lib"),
			[]native.Place{native.LoaderPath},
			native.Home("VIRTUAL_ENV", wheel), native.Home("CONDA_PREFIX", wheel),
			native.Prefix("the python3 on PATH", python, wheel, "local/"+wheel),
			native.Prefix("your own Python packages", user, wheel),
			native.Prefix("beside the launcher", launcher.Installation())),
		Advice: "Install NCCL (libnccl2, or pip install nvidia-nccl-cu12), set NCCL_HOME, or name the library with --nccl-lib",
	}
}

// Load loads the named library, or finds one. NCCL reads its settings later, at its first real call.
func Load(named string) (*Library, error) {
	loaded, err := search(named).Open()
	if err != nil {
		return nil, err
	}
	if err := loaded.Require("ncclGetVersion"); err != nil {
		return nil, fmt.Errorf("%w, so it is not NCCL; name another library with --nccl-lib", err)
	}
	var version int32
	loaded.Func("ncclGetVersion").Call(uintptr(unsafe.Pointer(&version)))
	l := &Library{Path: loaded.PathOf("ncclGetVersion"), Version: Version(version), native: loaded}
	if l.Version < Oldest {
		return nil, fmt.Errorf("%s is NCCL %s; install %s or later, or name one with --nccl-lib", l.Path, l.Version, Oldest)
	}
	return l, nil
}

// ID is a ncclUniqueId. It is words, not bytes, so that purego can pass it by value.
type ID struct{ W0, W1, W2, W3, W4, W5, W6, W7, W8, W9, W10, W11, W12, W13, W14, W15 uint64 }

// NewID starts the meeting point of a new communicator.
func (l *Library) NewID() (ID, error) {
	var id ID
	err := l.call("ncclGetUniqueId", uintptr(unsafe.Pointer(&id)))
	return id, err
}

// CanAllocate reports whether the library has Allocate.
func (l *Library) CanAllocate() bool { return l.native.Func("ncclMemAlloc").Exists() }

// Allocate returns device memory that NCCL can register, and that lasts as long as the process.
func (l *Library) Allocate(bytes int64) (native.Address, error) {
	var address native.Address
	err := l.call("ncclMemAlloc", uintptr(unsafe.Pointer(&address)), uintptr(bytes))
	return address, err
}

//go:uintptrescapes
func (l *Library) call(name string, args ...uintptr) error {
	if code := int32(l.native.Func(name).Call(args...)); code != 0 {
		return l.failure(name, code)
	}
	return nil
}

// failure adds NCCL's last warning, which usually names the real cause. NCCL owns both strings.
func (l *Library) failure(function string, code int32) error {
	text := native.Address(l.native.Func("ncclGetErrorString").Call(uintptr(code))).CString()
	last := native.Address(l.native.Func("ncclGetLastError").Call(0)).CString()
	if last == "" {
		return fmt.Errorf("%s failed: %s", function, text)
	}
	// NCCL gives CUDA's error only as text.
	if strings.Contains(last, "invalid device ordinal") {
		last += "\n" + hiddenGPUAdvice
	}
	return fmt.Errorf("%s failed: %s. NCCL's last error: %s", function, text, last)
}

const hiddenGPUAdvice = "NCCL tried to reach another GPU of this host, which is hidden from this process. " +
	"Slurm hides it when it binds one GPU to each task. " +
	"Add --gpu-bind=none to srun, or ask for GPUs with --gpus-per-node"
