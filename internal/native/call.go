package native

import (
	"reflect"

	"github.com/ebitengine/purego"
)

// Call is a C call whose arguments are worked out ahead, so that a timed loop
// repeats it with no reflection and no allocation.
type Call struct {
	function Func
	args     []uintptr
	buffers  []bufferArg
	// arrays keeps alive the slices that args point into. Go does not move heap memory.
	arrays []any
	status Status
}

type bufferArg struct {
	index int
	base  Address
}

// Status turns a function's non-zero result into an error, or into nil if it is none.
type Status func(function string, code int32) error

// Prepare fixes a call's arguments, which are integers, slices that C only
// reads, or buffers: an Address, which Run shifts. A nil status ignores the result.
func Prepare(function Func, status Status, args ...any) Call {
	call := Call{function: function, args: make([]uintptr, len(args)), status: status}
	for i, arg := range args {
		switch value := reflect.ValueOf(arg); {
		case value.Type() == reflect.TypeFor[Address]():
			call.buffers = append(call.buffers, bufferArg{i, Address(value.Uint())})
		case value.Kind() == reflect.Slice:
			call.args[i], call.arrays = value.Pointer(), append(call.arrays, arg)
		case value.CanInt():
			call.args[i] = uintptr(value.Int())
		default:
			call.args[i] = uintptr(value.Uint())
		}
	}
	return call
}

// Invoke makes the call and returns the function's own result, for those that poll.
func (c *Call) Invoke() int32 {
	result, _, _ := purego.SyscallN(c.function.address, c.args...)
	return int32(result)
}

// Run makes the call with its buffers moved on by shift bytes.
func (c *Call) Run(shift int64) error {
	for _, buffer := range c.buffers {
		c.args[buffer.index] = uintptr(buffer.base.Add(shift))
	}
	if code := c.Invoke(); code != 0 && c.status != nil {
		return c.status(c.function.Name, code)
	}
	return nil
}

// Program is the calls that make up one operation.
type Program []Call

// Run makes the calls in order, up to the first that fails.
func (p Program) Run(shift int64) error {
	for i := range p {
		if err := p[i].Run(shift); err != nil {
			return err
		}
	}
	return nil
}

// Copy prepares a copy between two buffers in host memory that do not overlap.
func Copy(to, from Address, bytes int64) Call {
	return Prepare(process.Func("memcpy"), nil, to, from, bytes)
}
