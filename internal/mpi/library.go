// Package mpi binds the few MPI calls that ncclbench needs, for the ABIs of both
// Open MPI and MPICH. Only the thread that called Init may call the rest.
package mpi

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"ncclbench/internal/job/launcher"
	"ncclbench/internal/native"
)

// Library is a loaded MPI.
type Library struct {
	Path    string
	Version string

	native  *native.Library
	openMPI bool
	// outgoing and incoming hold the records of one exchange at a time.
	outgoing, incoming staging
}

var (
	openMPINames = []string{"libmpi.so.40"}
	// Debian renames MPICH's library; Intel MPI and MVAPICH keep its name; the rest are Cray's.
	mpichNames = []string{
		"libmpich.so.12", "libmpi.so.12",
		"libmpi_gnu.so.12", "libmpi_cray.so.12", "libmpi_gnu_*.so.12", "libmpi_cray_*.so.12",
	}
)

// search looks only for libraries that can join the launcher's job.
func search(named string, by launcher.Launcher) native.Search {
	names := slices.Concat(openMPINames, mpichNames)
	switch {
	case by.Kind == launcher.OpenMPI:
		names = openMPINames
	case by.Kind == launcher.Hydra:
		names = mpichNames
	case by.Kind == launcher.Slurm && !by.OffersPMIx:
		names = slices.Concat(mpichNames, openMPINames)
	}
	const intelFolder = "lib/release"
	return native.Search{
		What: "MPI", Named: named, Names: names,
		Places: slices.Concat(
			native.Home("MPI_HOME", intelFolder),
			native.Prefix("beside the launcher", launcher.Installation(), intelFolder),
			native.Home("CRAY_MPICH_DIR"),
			[]native.Place{native.LoaderPath},
			native.Home("CONDA_PREFIX"), native.Home("VIRTUAL_ENV")),
		Advice: "Install Open MPI or MPICH (apt-get install openmpi-bin), set MPI_HOME, or name the library with --mpi-lib",
	}
}

// PrepareEnvironment sets the variables that MPI libraries need in a Go process.
// Load calls it. A process that starts another library first must call it before that.
func PrepareEnvironment() {
	// As they load, UCX and PSM take over signals that Go and the watchdog need.
	native.SetDefault("UCX_ERROR_SIGNALS", "")
	native.SetDefault("UCX_DEBUG_SIGNO", "0")
	native.SetDefault("IPATH_NO_BACKTRACE", "1")
	// With GPU support on, Cray MPICH aborts unless the program was linked with its GPU library.
	// MPI is only ever given host memory here, so it needs no GPU support.
	const crayGPUSupport = "MPICH_GPU_SUPPORT_ENABLED"
	if value := os.Getenv(crayGPUSupport); value != "" && value != "0" {
		_ = os.Setenv(crayGPUSupport, "0") // it fails only on a malformed name
	}
}

// Load loads the named library, or finds one that suits the launcher.
func Load(named string, by launcher.Launcher) (*Library, error) {
	PrepareEnvironment()
	loaded, err := search(named, by).Open()
	if err != nil {
		return nil, err
	}
	if err := loaded.Require("MPI_Init_thread", "MPI_Get_library_version"); err != nil {
		return nil, fmt.Errorf("%w, so it is no MPI 3 library; name another with --mpi-lib", err)
	}
	l := &Library{Path: loaded.PathOf("MPI_Init_thread"), native: loaded, openMPI: loaded.Symbol(commWorld.symbol) != 0}
	if l.hasStandardABI() {
		return nil, fmt.Errorf("%s has the MPI 5 standard ABI, which is not supported; name the libmpi.so beside it with --mpi-lib", l.Path)
	}
	var text [maxString]byte
	var length int32
	loaded.Func("MPI_Get_library_version").Call(uintptr(unsafe.Pointer(&text)), uintptr(unsafe.Pointer(&length)))
	l.Version = shortVersion(unix.ByteSliceToString(text[:]))
	return l, nil
}

func (l *Library) hasStandardABI() bool {
	major, minor := int32(-1), int32(-1)
	if query := l.native.Func("MPI_Abi_get_version"); query.Exists() {
		query.Call(uintptr(unsafe.Pointer(&major)), uintptr(unsafe.Pointer(&minor)))
	}
	return major > 0
}

var versionNoise = regexp.MustCompile(`\s+(Version\s*:\s*|v\b)?|,.*`)

// shortVersion reduces a library's description of itself to a name and a number.
func shortVersion(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return strings.TrimSpace(versionNoise.ReplaceAllString(strings.Replace(line, "MPI v", "MPI ", 1), " "))
}

// MishandlesInPlaceReduce reports whether MPI_Reduce may crash on MPI_IN_PLACE at a root other than 0, as MPICH 4.0's does.
func (l *Library) MishandlesInPlaceReduce() bool { return strings.HasPrefix(l.Version, "MPICH 4.") }

// Init starts MPI and returns the world, whose errors are returned, not fatal.
func (l *Library) Init(level ThreadLevel) (*Comm, error) {
	var provided int32
	if code := l.native.Func("MPI_Init_thread").Call(0, 0, uintptr(level), uintptr(unsafe.Pointer(&provided))); int32(code) != 0 {
		return nil, fmt.Errorf("MPI_Init_thread of %s failed with code %d", l.Path, int32(code))
	}
	world := l.handle(commWorld)
	if err := l.call("MPI_Comm_set_errhandler", uintptr(world), uintptr(l.handle(errorsReturn))); err != nil {
		return nil, err
	}
	return l.comm(world)
}

// Finalize ends MPI. Nothing of the library may be used afterwards.
func (l *Library) Finalize() error {
	if err := l.call("MPI_Finalize"); err != nil || l.openMPI {
		return err
	}
	// MPICH 5 says goodbye to its launcher in a C exit handler, without which the launcher
	// kills the job. Go runs no such handlers when it exits, but unloading runs this library's.
	return l.native.Unload()
}

// Abort asks the launcher to end every process of the job with code. It may be
// called from any thread, as a last resort: MPI does not promise that this works.
func (l *Library) Abort(code int) {
	l.native.Func("MPI_Abort").Call(uintptr(l.handle(commWorld)), uintptr(code))
}

//go:uintptrescapes
func (l *Library) call(name string, args ...uintptr) error {
	if code := int32(l.native.Func(name).Call(args...)); code != 0 {
		return l.failure(name, code)
	}
	return nil
}

func (l *Library) failure(function string, code int32) error {
	var text [maxString]byte
	var length int32
	l.native.Func("MPI_Error_string").Call(uintptr(code), uintptr(unsafe.Pointer(&text)), uintptr(unsafe.Pointer(&length)))
	return errors.New(function + " failed: " + strings.Join(strings.Fields(unix.ByteSliceToString(text[:])), " "))
}
