package measure

import (
	"slices"
	"time"

	"ncclbench/internal/backend"
	"ncclbench/internal/dtype"
	"ncclbench/internal/job"
	"ncclbench/internal/native"
	"ncclbench/internal/result"
	"ncclbench/internal/units"
)

const (
	// NCCL allocates more as collectives first run; so much of the free memory, up to maxReserve, is left for it.
	reserveShare = 8
	maxReserve   = 4 * units.GiB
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
	return max(0, tightest.Bytes) / units.MiB * units.MiB, b.Where(tightest.Rank)
}

func (b *Bench) padding() int64 { return b.Method.Unalign * dtype.MaxSize }

// Allocate makes the two buffers that all cases share, and registers them with comm if the method says so.
func (b *Bench) Allocate(bytes int64, comm backend.Comm) {
	b.Enter(&job.Phase{Name: "allocating the buffers", SetUp: true})
	started := time.Now()
	b.capacity = bytes
	bytes = max(1, bytes+b.padding())
	for _, buffer := range []*native.Address{&b.send, &b.recv} {
		var err error
		if *buffer, err = b.Device.Allocate(bytes); err != nil {
			b.Fail(err)
		}
	}
	b.Barrier()
	if b.Method.Registration != result.Unregistered {
		b.register(comm, bytes)
	}
	b.overhead = b.measureOverhead()
	b.Record(func(run *result.Run) { run.Setup.Buffers = time.Since(started).Seconds() })
}

func (b *Bench) register(comm backend.Comm, bytes int64) {
	all := true
	for _, buffer := range []native.Address{b.send, b.recv} {
		taken, err := comm.Register(buffer, bytes, b.Method.Registration)
		if err != nil {
			b.Fail(err)
		}
		all = all && taken
	}
	if slices.Contains(job.Collect(b.Team, all), false) {
		b.Note("NCCL accepted -R but did not register the buffers on this system, so these are times of unregistered buffers")
	}
}
