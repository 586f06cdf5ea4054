package native

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// Library is a loaded shared library.
type Library struct {
	name   string
	handle uintptr
	// symbols remembers lookups, since dlsym takes the loader's lock.
	symbols sync.Map
}

// process is the program itself, which has the C library's symbols.
var process = &Library{name: "libc", handle: purego.RTLD_DEFAULT}

// Open loads a library by path, or by name through the system's loader.
func Open(name string) (*Library, error) {
	runtime.LockOSThread() // the loader keeps its last error for each thread
	defer runtime.UnlockOSThread()
	// Open MPI's plugins, and NCCL's, find their host library among the global symbols.
	handle, err := purego.Dlopen(name, purego.RTLD_LAZY|purego.RTLD_GLOBAL)
	if err != nil {
		return nil, err
	}
	return &Library{name: name, handle: handle}, nil
}

// Unload runs the library's exit handlers and unmaps it, unless another library still uses it.
func (l *Library) Unload() error { return purego.Dlclose(l.handle) }

// Symbol returns the address of a symbol, or 0 if the library lacks it.
func (l *Library) Symbol(name string) Address {
	if known, ok := l.symbols.Load(name); ok {
		return known.(Address)
	}
	address, _ := purego.Dlsym(l.handle, name) // a missing symbol is not an error here
	l.symbols.Store(name, Address(address))
	return Address(address)
}

// Func looks up a function. Func.Exists reports whether the library has it.
func (l *Library) Func(name string) Func {
	return Func{Name: name, address: uintptr(l.Symbol(name))}
}

// Require returns an error unless the library has every symbol.
func (l *Library) Require(names ...string) error {
	for _, name := range names {
		if l.Symbol(name) == 0 {
			return fmt.Errorf("%s has no %s", l.name, name)
		}
	}
	return nil
}

// PathOf returns the real path of the file that defines a symbol.
func (l *Library) PathOf(symbol string) string {
	var info struct{ file, base, symbol, address Address } // Dl_info
	found := process.Func("dladdr").Call(uintptr(l.Symbol(symbol)), uintptr(unsafe.Pointer(&info)))
	if int32(found) == 0 {
		return l.name
	}
	path, _ := filepath.Abs(info.file.CString()) // it fails only if the current folder is gone
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return info.file.CString()
}

// Func is a C function whose arguments and result are integers or pointers.
type Func struct {
	Name    string
	address uintptr
}

// Exists reports whether the library has the function.
func (f Func) Exists() bool { return f.address != 0 }

// Call calls the function. Nothing checks the arguments against its C
// signature. A Go pointer must be converted to uintptr in the argument list
// itself, which keeps it alive and in place until Call returns.
//
//go:uintptrescapes
func (f Func) Call(args ...uintptr) uintptr {
	result, _, _ := purego.SyscallN(f.address, args...)
	return result
}

// Bind points a Go function variable at f, for a signature that Call cannot
// express, such as a struct by value. Its calls use reflection and are slow.
func (f Func) Bind(function any) { purego.RegisterFunc(function, f.address) }

// Address is a location in memory that Go does not manage, on the host or a device.
type Address uintptr

// AddressOf returns where mapped memory starts.
func AddressOf(memory []byte) Address { return Address(unsafe.Pointer(unsafe.SliceData(memory))) }

// Add returns the address plus an offset in bytes.
func (a Address) Add(bytes int64) Address { return a + Address(bytes) }

func (a Address) pointer() unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&a)) }

// Bytes views host memory as a slice. The caller must make sure that the memory is mapped.
func (a Address) Bytes(length int64) []byte { return unsafe.Slice((*byte)(a.pointer()), length) }

// CString copies the NUL-terminated string at a, which its library still owns.
func (a Address) CString() string {
	return strings.TrimSpace(unix.BytePtrToString((*byte)(a.pointer())))
}
