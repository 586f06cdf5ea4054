package watchdog

import "sync/atomic"

// Phase is what a rank is doing, for the message if it gets no further.
type Phase struct {
	Name string
	// SetUp marks work that takes longer the more ranks there are, and so gets more time.
	SetUp bool
	// Last is set once other processes may have exited in good order.
	Last bool
}

// Progress is what one rank shows its watchdog.
type Progress struct {
	ticks   atomic.Uint64
	phase   atomic.Pointer[Phase]
	waiting atomic.Bool
	_       [64]byte // keeps neighbouring threads off one cache line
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
