package watchdog

import "sync/atomic"

// Phase is what a rank is doing. If the rank fails or gets stuck, the message names its phase.
type Phase struct {
	// Name follows the word "while" in messages, as in "while starting MPI".
	Name string
	// SetUp marks work that takes longer the more ranks there are, and so gets more time.
	SetUp bool
	// HasOwnDeadline marks work that times out by itself, and can say better what it waited for.
	HasOwnDeadline bool
	// OthersMayExit marks the final phases, when other processes may already have exited normally.
	OthersMayExit bool
}

// Progress is how one rank tells its watchdog what it is doing, and that it is not stuck.
type Progress struct {
	ticks   atomic.Uint64
	phase   atomic.Pointer[Phase]
	waiting atomic.Bool
	_       [64]byte // padding, so that two threads never write to the same cache line
}

// Enter records a new phase, which counts as progress.
func (p *Progress) Enter(phase *Phase) {
	p.phase.Store(phase)
	p.Tick()
}

// Phase returns what the rank is doing.
func (p *Progress) Phase() *Phase { return p.phase.Load() }

// Tick records that the rank has made progress.
func (p *Progress) Tick() { p.ticks.Add(1) }

// SetWaiting records whether the rank has done its part and only waits for the others.
func (p *Progress) SetWaiting(waiting bool) { p.waiting.Store(waiting) }
