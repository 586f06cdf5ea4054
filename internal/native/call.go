package native

import (
	"reflect"

	"github.com/ebitengine/purego"
)

// maxArgs is the most arguments of a prepared call, as many as MPI_Sendrecv has.
const maxArgs = 12

// Call is a C call whose arguments are worked out ahead, so that a timed loop
// repeats it with no reflection and no allocation.
type Call struct {
	function Func
	// C ignores the arguments beyond its own.
	args [maxArgs]uintptr
	// buffers has bit i set if argument i is a buffer.
	buffers uint64
	// arrays keeps alive the slices that args point into. Go does not move heap memory.
	arrays []any
	status Status
}

// Status turns a function's non-zero result into an error, or into nil if it is none.
type Status func(function string, code int32) error

// Prepare fixes a call's arguments, which are integers, slices that C only
// reads, or buffers: an Address, which a Loop shifts. A nil status ignores the result.
func Prepare(function Func, status Status, args ...any) Call {
	call := Call{function: function, status: status}
	for i, arg := range args {
		switch value := reflect.ValueOf(arg); {
		case value.Kind() == reflect.Slice:
			call.args[i], call.arrays = value.Pointer(), append(call.arrays, arg)
		case value.CanInt():
			call.args[i] = uintptr(value.Int())
		default:
			call.args[i] = uintptr(value.Uint())
		}
		if _, isBuffer := arg.(Address); isBuffer {
			call.buffers |= 1 << i
		}
	}
	return call
}

// Invoke makes the call and returns the function's own result, for those that poll.
func (c *Call) Invoke() int32 {
	result, _, _ := purego.SyscallN(c.function.address, c.args[:]...)
	return int32(result)
}

// Run makes the call.
func (c *Call) Run() error { return c.outcome(c.Invoke()) }

func (c *Call) outcome(code int32) error {
	if code == 0 || c.status == nil {
		return nil
	}
	return c.status(c.function.Name, code)
}

// Copy prepares a copy between two buffers in host memory that do not overlap.
func Copy(to, from Address, bytes int64) Call {
	return Prepare(process.Func("memcpy"), nil, to, from, bytes)
}
