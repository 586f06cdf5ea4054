package gpu

import (
	"fmt"

	"golang.org/x/sys/unix"

	"ncclbench/internal/backend"
	"ncclbench/internal/cuda"
	"ncclbench/internal/job"
	"ncclbench/internal/native"
	"ncclbench/internal/nccl/nccllog"
	"ncclbench/internal/result"
)

type device struct {
	driver  *Driver
	team    *job.Team
	info    cuda.Device
	stream  *cuda.Stream
	events  []cuda.Event
	markers markers

	kernel cuda.Kernel
	// The kernel's job is built in pinned, and runs from scratch.
	pinned, scratch native.Address
}

// Open implements backend.Driver. It takes all that checking needs now: to
// allocate later could deadlock with the NCCL kernel of a rank that shares the context.
func (d *Driver) Open(team *job.Team, index int) (backend.Device, error) {
	opened, err := d.open(index)
	if err != nil {
		return nil, fmt.Errorf("cannot use GPU %d (%s): %w\nCheck it with nvidia-smi: it may be full, in exclusive mode or broken",
			index, d.gpus[index].PCI, err)
	}
	opened.team, d.opened[team.Thread] = team, int32(index)
	if team.Thread == 0 {
		_ = d.cuda.Release(d.likely) // it fails only if the guess could not be opened
	}
	return opened, nil
}

func (d *Driver) open(index int) (*device, error) {
	opened := &device{driver: d, info: d.gpus[index]}
	err := d.cuda.Use(opened.info)
	if err != nil {
		return nil, err
	}
	if opened.stream, err = d.cuda.NewStream(d.options.NullStream); err != nil {
		return nil, err
	}
	if opened.markers, err = newMarkers(opened.stream); err != nil {
		return nil, err
	}
	if opened.kernel, err = d.cuda.LoadKernel(patternPTX, "pattern"); err != nil {
		return nil, err
	}
	if opened.pinned, err = d.cuda.AllocatePinned(jobBytes); err != nil {
		return nil, err
	}
	opened.scratch, err = d.cuda.Allocate(jobBytes)
	return opened, err
}

func (d *device) FreeBytes() (int64, error) { return d.driver.cuda.FreeBytes() }

// Allocate takes the same kind of memory as nccl-tests does.
func (d *device) Allocate(bytes int64) (native.Address, error) {
	if d.driver.nccl.CanAllocate() {
		return d.driver.nccl.Allocate(bytes)
	}
	return d.driver.cuda.Allocate(bytes)
}

func (d *device) Stamps(count int) error {
	for len(d.events) < count {
		event, err := d.stream.NewEvent(true)
		if err != nil {
			return err
		}
		d.events = append(d.events, event)
	}
	return nil
}

func (d *device) Stamp(index int) error { return d.events[index].Record.Run() }

func (d *device) Between(from, to int) (float32, error) {
	return d.stream.Micros(d.events[from], d.events[to])
}

func (d *device) Capture(queue func()) (replay, free func() error, err error) {
	launch, free, err := d.stream.Capture(queue)
	return launch.Run, free, err
}

func (d *device) LastChoice() (choice *result.Choice) {
	d.driver.tap.Read(func(facts *nccllog.Facts) { choice = facts.TakeChoice(unix.Gettid()) })
	return choice
}
