package measure

import (
	"slices"
	"time"

	"ncclbench/internal/backend"
	"ncclbench/internal/base/units"
	"ncclbench/internal/dtype"
	"ncclbench/internal/job"
	"ncclbench/internal/native"
	"ncclbench/internal/result"
)

const (
	// NCCL allocates more as collectives first run; so much of the free memory, up to maxReserve, is left for it.
	reserveShare = 8
	maxReserve   = 4 * units.GiB
	// quickBatchBytes gives slots to the many operations in a long batch of a small size.
	quickBatchBytes = 64 * units.MiB
)

// Room returns the largest buffer of which every rank can have two, and names the rank with the least.
func (b *Bench) Room() (bytes int64, who string) {
	free := b.FreeBytes() / int64(b.Sharers)
	type least struct {
		Bytes int64
		Rank  int
	}
	var tightest least
	if all := job.Collect(b.Team, (free-min(maxReserve, free/reserveShare))/2-b.padding()); all != nil {
		tightest = least{slices.Min(all), slices.Index(all, slices.Min(all))}
	}
	tightest = job.Share(b.Team, tightest)
	return max(0, tightest.Bytes) / units.MiB * units.MiB, b.Team.Where(tightest.Rank)
}

// padding is what each buffer has beyond its capacity.
func (b *Bench) padding() int64 { return guardRoom + b.Method.Unalign*dtype.MaxSize }

// capacityFor returns the capacity of the buffers, given the largest size and the room for them.
//
// A sweep has buffers of its largest size, as nccl-tests has, so that caches help both alike.
// Under -m they grow until each operation of an iteration has a slot, and where every batch
// is checked, until each operation of a batch has one. They grow to at most half the room.
func (b *Bench) capacityFor(largest, room int64) int64 {
	operations, least := b.Method.Aggregate, int64(0)
	// Neither depends on -c, so that a run has the same times with and without its checks.
	if b.Method.CheckEveryBatch {
		operations *= max(fullBatch, b.Method.Iterations)
		least = quickBatchBytes
	}
	wanted := max(largest*int64(min(operations, maxSlots)), least)
	return max(largest, min(wanted, room/2))
}

// Allocate makes the two buffers that all cases share, and registers them with comm if the method says so.
// largest is the largest size of any case, and room is what Room returned.
func (b *Bench) Allocate(largest, room int64, comm backend.Comm) {
	b.Team.Enter(&job.Phase{Name: "allocating the buffers", SetUp: true})
	started := time.Now()
	b.capacity = b.capacityFor(largest, room)
	bytes := b.capacity + b.padding()
	for _, buffer := range []*native.Address{&b.send, &b.recv} {
		var err error
		if *buffer, err = b.Device.Allocate(bytes); err != nil {
			b.Team.Fail(err)
		}
	}
	b.Team.Barrier()
	if b.Method.Registration != result.Unregistered {
		b.register(comm, bytes)
	}
	b.overhead = b.measureOverhead()
	b.Recorder.Record(func(run *result.Run) { run.Setup.Buffers = time.Since(started).Seconds() })
}

func (b *Bench) register(comm backend.Comm, bytes int64) {
	all := true
	for _, buffer := range []native.Address{b.send, b.recv} {
		taken, err := comm.Register(buffer, bytes, b.Method.Registration)
		if err != nil {
			b.Team.Fail(err)
		}
		all = all && taken
	}
	if slices.Contains(job.Collect(b.Team, all), false) {
		b.Recorder.Note("NCCL accepted -R but did not register the buffers on this system, so these are times of unregistered buffers")
	}
}

// FreeBytes returns the device's free memory.
func (b *Bench) FreeBytes() int64 {
	free, err := b.Device.FreeBytes()
	if err != nil {
		b.Team.Fail(err)
	}
	return free
}
