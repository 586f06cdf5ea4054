package native

import "reflect"

// Program is the calls that make up one operation.
type Program []Call

// Loop repeats a program without coming back to Go between its calls. A trip
// between Go and C for each would add about half a microsecond to an operation,
// which is 5% of a small collective. A Loop belongs to one thread.
type Loop struct {
	calls  Program
	shifts []int64
	// call and shift are the indexes of what comes next.
	call, shift int
	resume      Call
}

// resumeAddress is where the assembly for `int32_t resume(Loop *)` starts. It goes on
// from the loop's indexes, and returns the first result that is not 0, or 0 at the end.
var resumeAddress uintptr

// Loop returns a loop over the program.
func (p Program) Loop() *Loop {
	l := &Loop{calls: p}
	l.resume = Prepare(Func{address: resumeAddress}, nil, reflect.ValueOf(l).Pointer())
	return l
}

// Run runs the program once for each shift, with its buffers moved on by so many
// bytes, up to the first call that fails. It allocates nothing.
func (l *Loop) Run(shifts []int64) error {
	if len(l.calls) == 0 {
		return nil
	}
	l.shifts, l.call, l.shift = shifts, 0, 0
	for code := l.resume.Invoke(); code != 0; code = l.resume.Invoke() {
		last := &l.calls[(l.call+len(l.calls)-1)%len(l.calls)]
		if err := last.outcome(code); err != nil {
			return err
		}
	}
	return nil
}

// Hold keeps a buffer where it is when a loop shifts the program's other buffers.
func (p Program) Hold(buffer Address) {
	for i := range p {
		for place, arg := range p[i].args {
			if Address(arg) == buffer {
				p[i].buffers &^= 1 << place
			}
		}
	}
}
