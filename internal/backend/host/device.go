package host

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"ncclbench/internal/backend"
	"ncclbench/internal/base/units"
	"ncclbench/internal/job"
	"ncclbench/internal/mpi"
	"ncclbench/internal/native"
	"ncclbench/internal/pattern"
	"ncclbench/internal/plan/group"
	"ncclbench/internal/result"
)

type device struct {
	team    *job.Team
	library *mpi.Library
	world   *mpi.Comm
	stamps  []time.Time
	spare   []byte
}

// FreeBytes returns what the kernel could give without swapping, within a container's limit.
func (*device) FreeBytes() (int64, error) {
	kib, ok := numberAfter("/proc/meminfo", "MemAvailable:")
	if !ok {
		return 0, errors.New("cannot read MemAvailable from /proc/meminfo")
	}
	free := kib * units.KiB
	if limit, ok := numberAfter("/sys/fs/cgroup/memory.max", ""); ok {
		used, _ := numberAfter("/sys/fs/cgroup/memory.stat", "anon ")
		free = min(free, limit-used)
	}
	return free, nil
}

// numberAfter returns the number that follows a label in a file.
func numberAfter(path, label string) (number int64, ok bool) {
	text, _ := os.ReadFile(path) // a missing file has no number
	_, rest, _ := strings.Cut(string(text), label)
	_, err := fmt.Sscan(rest, &number)
	return number, err == nil
}

func (*device) Allocate(bytes int64) (native.Address, error) {
	memory, err := native.Map(bytes)
	return native.AddressOf(memory), err
}

// spareBuffer returns memory outside the send and receive buffers, for an in-place call that
// needs a second address. All operations can share it, because MPI's calls block.
func (d *device) spareBuffer(bytes int64) (native.Address, error) {
	if bytes >= int64(len(d.spare)) {
		// The old memory stays mapped, since prepared operations may use it.
		memory, err := native.Map(max(bytes+1, 2*int64(len(d.spare))))
		if err != nil {
			return 0, err
		}
		d.spare = memory
	}
	return native.AddressOf(d.spare), nil
}

func (*device) Fill(at native.Address, region pattern.Region) error {
	region.Fill(at.Bytes(region.Bytes()))
	return nil
}

func (*device) Compare(at native.Address, region pattern.Region) (pattern.Mismatch, error) {
	return region.Compare(at.Bytes(region.Bytes())), nil
}

func (*device) Read(at native.Address, into []byte) error {
	copy(into, at.Bytes(int64(len(into))))
	return nil
}

func (d *device) Connect(groups *group.Groups, _ backend.CommOptions) (backend.Comm, error) {
	if groups.IsWhole() {
		return &comm{device: d, mpi: d.world}, nil
	}
	own, _ := groups.Find(d.team.Rank)
	// The ranks that are in no group get a communicator of their own, and free it at once.
	color := d.team.Size
	if own != nil {
		color = own.Ranks[0]
	}
	part, err := d.world.Split(color)
	if err != nil {
		return nil, err
	}
	if own == nil {
		return nil, part.Free()
	}
	return &comm{device: d, mpi: part, split: true}, nil
}

func (*device) Mark([]backend.Comm) error { return nil }
func (*device) Wait([]backend.Comm) error { return nil }

func (d *device) ReserveStamps(count int) error {
	d.stamps = make([]time.Time, count)
	return nil
}

func (d *device) Stamp(index int) error {
	d.stamps[index] = time.Now()
	return nil
}

func (d *device) MicrosBetween(from, to int) (float32, error) {
	return float32(d.stamps[to].Sub(d.stamps[from])) / float32(time.Microsecond), nil
}

func (*device) Capture(func()) (replay, free func() error, err error) {
	return nil, nil, errors.New("MPI has no graphs")
}

func (*device) LastChoice() *result.Choice { return nil }
