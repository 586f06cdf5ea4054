package cuda

import (
	"errors"
	"unsafe"

	"ncclbench/internal/native"
)

// Stream is a queue of work on the current device.
type Stream struct {
	// Handle is the CUstream, which NCCL takes as a cudaStream_t.
	Handle uintptr

	driver *Driver
	query  native.Call
}

// NewStream returns a stream that does not wait for the null stream, or the null stream itself.
func (d *Driver) NewStream(null bool) (*Stream, error) {
	s := &Stream{driver: d}
	if !null {
		if err := d.call("cuStreamCreate", uintptr(unsafe.Pointer(&s.Handle)), streamNonBlocking); err != nil {
			return nil, err
		}
	}
	s.query = d.prepare("cuStreamQuery", s.Handle)
	return s, nil
}

// Idle reports whether all queued work is done. It neither blocks nor allocates.
func (s *Stream) Idle() (bool, error) { return s.driver.poll(&s.query, "cuStreamQuery") }

func (d *Driver) poll(query *native.Call, function string) (done bool, err error) {
	code := query.Invoke()
	if code != 0 && code != errorNotReady {
		return false, d.failure(function, code)
	}
	return code == 0, nil
}

// Upload queues a copy from pinned memory, which must stay unchanged until the stream is idle.
func (s *Stream) Upload(device, pinned native.Address, bytes int64) error {
	return s.driver.call("cuMemcpyHtoDAsync_v2", uintptr(device), uintptr(pinned), uintptr(bytes), s.Handle)
}

// Download queues a copy to pinned memory.
func (s *Stream) Download(pinned, device native.Address, bytes int64) error {
	return s.driver.call("cuMemcpyDtoHAsync_v2", uintptr(pinned), uintptr(device), uintptr(bytes), s.Handle)
}

// CopyCall prepares a copy within the device.
func (s *Stream) CopyCall(to, from native.Address, bytes int64) native.Call {
	return s.driver.prepare("cuMemcpyDtoDAsync_v2", to, from, bytes, s.Handle)
}

// Kernel is a function on the current device.
type Kernel uintptr

// LoadKernel has the driver compile PTX, and returns the named entry.
func (d *Driver) LoadKernel(ptx, name string) (Kernel, error) {
	source, entry := append([]byte(ptx), 0), append([]byte(name), 0)
	var module uintptr
	var kernel Kernel
	err := d.call("cuModuleLoadData", uintptr(unsafe.Pointer(&module)), uintptr(unsafe.Pointer(&source[0])))
	if err == nil {
		err = d.call("cuModuleGetFunction", uintptr(unsafe.Pointer(&kernel)), module, uintptr(unsafe.Pointer(&entry[0])))
	}
	return kernel, err
}

// Launch queues a kernel that takes one pointer, on a grid of columns by rows blocks.
func (s *Stream) Launch(kernel Kernel, columns, rows, threads int, argument native.Address) error {
	// The driver reads through both pointers during the call; the escape analysis puts both on the heap.
	params := &[1]*native.Address{&argument}
	return s.driver.call("cuLaunchKernel", uintptr(kernel), uintptr(columns), uintptr(rows), 1, uintptr(threads), 1, 1,
		0, s.Handle, uintptr(unsafe.Pointer(params)), 0)
}

// Event marks a moment in a stream.
type Event struct {
	// Record queues the mark.
	Record native.Call

	driver *Driver
	handle uintptr
	query  native.Call
}

// NewEvent returns an event that lasts as long as the process.
// One that is not timed is cheaper to record, but cannot be given to Micros.
func (s *Stream) NewEvent(timed bool) (Event, error) {
	var handle, flags uintptr
	if !timed {
		flags = eventDisableTiming
	}
	d := s.driver
	err := d.call("cuEventCreate", uintptr(unsafe.Pointer(&handle)), flags)
	return Event{
		Record: d.prepare("cuEventRecord", handle, s.Handle),
		driver: d,
		handle: handle,
		query:  d.prepare("cuEventQuery", handle),
	}, err
}

// Passed reports whether the stream has done all the work that was queued before the event.
// It neither blocks nor allocates.
func (e *Event) Passed() (bool, error) { return e.driver.poll(&e.query, "cuEventQuery") }

// Micros returns the time between two events that the stream has passed.
func (s *Stream) Micros(from, to Event) (float32, error) {
	var millis float32
	err := s.driver.call("cuEventElapsedTime", uintptr(unsafe.Pointer(&millis)), from.handle, to.handle)
	return millis * 1000, err
}

// Capture records what queue puts on the stream, and returns a call that
// replays it and a function that frees it.
func (s *Stream) Capture(queue func()) (replay native.Call, free func() error, err error) {
	d := s.driver
	// NCCL may allocate while it is captured, and other ranks' threads capture too: only this mode allows both.
	if err := d.call("cuStreamBeginCapture_v2", s.Handle, captureThreadLocal); err != nil {
		return replay, nil, err
	}
	var graph, instance uintptr
	queue()
	if err := d.call("cuStreamEndCapture", s.Handle, uintptr(unsafe.Pointer(&graph))); err != nil {
		return replay, nil, err
	}
	if err := d.call("cuGraphInstantiateWithFlags", uintptr(unsafe.Pointer(&instance)), graph, 0); err != nil {
		return replay, nil, err
	}
	return d.prepare("cuGraphLaunch", instance, s.Handle), func() error {
		return errors.Join(d.call("cuGraphExecDestroy", instance), d.call("cuGraphDestroy", graph))
	}, nil
}
