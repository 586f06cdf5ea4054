// Package backend defines what the measuring loop needs in order to run collectives.
// Package gpu implements it with NCCL on GPUs, and package host with MPI on host memory.
//
// Each process has one Driver. Each rank opens a Device from it, which has the rank's memory and
// its queue of work. The Device connects the rank to a communicator, Comm. The Comm turns a Call,
// which describes one operation, into an Op that can be launched many times without allocating.
// A backend only runs operations. Package measure times them.
//
// Two kinds of entries can be queued between operations. A marker shows that the device is still
// making progress. A stamp records the time at which the device reaches it.
package backend

import (
	"errors"
	"time"

	"ncclbench/internal/collective"
	"ncclbench/internal/dtype"
	"ncclbench/internal/job"
	"ncclbench/internal/native"
	"ncclbench/internal/pattern"
	"ncclbench/internal/plan/group"
	"ncclbench/internal/plan/placement"
	"ncclbench/internal/result"
)

// Driver is a process's access to its devices.
type Driver interface {
	// Survey says what the process has found.
	Survey() placement.Devices
	// Configure is called once, before any Open. sharers is the most ranks on any one device.
	Configure(team *job.Team, sharers int) error
	// Open opens a device for the calling thread.
	Open(team *job.Team, index int) (Device, error)
	// Transports lists the transports of the connections made so far, if they are known.
	Transports() []string
	// Settings returns the variables that affect speed, as the libraries see them now.
	Settings() map[string]string
	// Tuner returns nil if the library has no choices to show or to change.
	Tuner() Tuner
	// NeedsClose reports whether the communicators must be closed before the process exits.
	// Closing is slow. Only a profiler plugin needs it, because the plugin writes its files then.
	NeedsClose() bool
	// Close closes the communicators that are still open. Every process calls it together.
	Close() error
}

// Tuner shows and changes how a library runs its collectives. It is the same for all ranks of a
// process. No rank may be running an operation during a call that changes something.
type Tuner interface {
	// LogChoices turns on or off the log that Device.LastChoice reads. It slows every operation.
	LogChoices(on bool)
	// Enabled returns the choices that the library itself allows, for the communicators that were
	// made since the last call while choices were logged.
	Enabled() []AlgorithmChoice
	// Locks says which choices the user or a plugin has already made.
	Locks() Locks
	// Force makes the next communicators use these choices. With none, the library chooses again.
	// It never changes a choice that is locked.
	Force(choices []AlgorithmChoice)
	// ChannelLimit returns the most channels that each of several ranks on one device may use.
	ChannelLimit(sharers int) int
}

// AlgorithmChoice is one way to run a collective. An empty algorithm or protocol leaves that to the library.
type AlgorithmChoice struct {
	Collective, Algorithm, Protocol string
}

// Locks holds the settings that fix a choice for every communicator, each as NAME=VALUE.
// A field is empty if that choice is free.
type Locks struct {
	Algorithm, Protocol, Channels string
}

// Device is one rank's memory, and its queue of work. It belongs to one thread.
type Device interface {
	FreeBytes() (int64, error)
	// Allocate returns memory that lasts as long as the process.
	Allocate(bytes int64) (native.Address, error)
	// Fill, Compare and Read return when they are done.
	Fill(at native.Address, region pattern.Region) error
	Compare(at native.Address, region pattern.Region) (pattern.Mismatch, error)
	Read(at native.Address, into []byte) error

	// Connect is called by every rank, and joins each to its group. A rank in no group gets nil.
	Connect(groups *group.Groups, options CommOptions) (Comm, error)

	// Mark queues a marker behind the work so far. The rank counts as making progress
	// each time that the device passes one.
	Mark(comms []Comm) error
	// Wait returns when all queued work is done. The work may be that of several communicators.
	// Mark and Wait stop early if one of comms fails or times out. Neither allocates.
	Wait(comms []Comm) error

	// ReserveStamps makes room for count stamps.
	ReserveStamps(count int) error
	// Stamp queues one stamp. It allocates nothing.
	Stamp(index int) error
	// MicrosBetween returns the microseconds from one stamp to another, once both are done.
	MicrosBetween(from, to int) (float32, error)
	// Capture records the work that queue puts on the device.
	// It returns one function that replays the recording, and one that frees it.
	Capture(queue func()) (replay func() error, free func() error, err error)
	// LastChoice returns how the library ran this rank's last operation, or nil.
	LastChoice() *result.Choice
}

// CommOptions are the settings of one communicator.
type CommOptions struct {
	// Patience, if set, is the timeout of each wait, and allows the communicator to be aborted.
	// IsTimeout recognises the error of a wait that timed out.
	Patience time.Duration
	// MinChannels and MaxChannels bound the channels of an operation. With 0, the library chooses.
	MinChannels, MaxChannels int
	// CTAPolicy is the value of -x.
	CTAPolicy *int
	// MaxPeers promises that a rank sends to and receives from at most this many other ranks.
	// 0 promises nothing.
	MaxPeers int
	// PerThread has each thread join for itself, even where one call could join them all.
	PerThread bool
}

// Comm is one rank's handle on a communicator.
type Comm interface {
	// Register offers the library a buffer, and reports whether it was taken.
	Register(buffer native.Address, bytes int64, how result.Registration) (bool, error)
	Prepare(call Call) (Op, error)
	// Begin and End enclose operations that are to be launched as one.
	Begin() error
	End() error
	// Close frees the communicator. All its ranks must call Close together.
	Close() error
	// Abort frees the communicator at any time, without waiting for the other ranks.
	Abort() error
}

// Call is one rank's part in one operation.
type Call struct {
	Shape  *collective.Shape
	Layout collective.Layout
	Type   dtype.Type
	Op     dtype.Op
	// Rank is the rank's place in its group, from 0 to Shape.Ranks-1.
	Rank int
	// Peers, if set, maps each place to a rank of a larger communicator. Only SendRecv allows it.
	Peers []int
	// Send and Recv are the two buffers. In place, both input and output lie in Recv.
	Send, Recv native.Address
	InPlace    bool
}

// Addresses returns where the call's input and output lie.
func (c Call) Addresses() (input, output native.Address) {
	if !c.InPlace {
		return c.Send, c.Recv
	}
	in, out := c.Layout.InPlace(c.Rank)
	return c.Recv.Add(in * c.Type.Size()), c.Recv.Add(out * c.Type.Size())
}

// Peer returns the rank in the communicator that has the given place in the group.
func (c Call) Peer(place int) int {
	if c.Peers != nil {
		return c.Peers[place]
	}
	return place
}

// Op is a prepared operation.
type Op struct {
	// Launch queues the operation once for each shift. A shift is a number of bytes that is added
	// to the addresses of the buffers. Launch allocates nothing.
	Launch        func(shifts []int64) error
	Input, Output native.Address
	// OverwritesInput is set if the library may use all of an in-place input as working space.
	OverwritesInput bool
	// HasSteps is set if the operation is made of steps that must run in order.
	// Between Begin and End, the steps do not keep their order.
	HasSteps bool
	// Choice is set where there is no algorithm for the library to choose.
	Choice *result.Choice
}

// IsTimeout reports whether an error only says that a wait took longer than CommOptions.Patience.
func IsTimeout(err error) bool {
	var timeout interface{ Timeout() bool }
	return errors.As(err, &timeout) && timeout.Timeout()
}
