package session

import "sync"

// Findings is what a command has found out so far, apart from the rows of the result.
// Rank 0 adds to it, and the watchdog may read it at any moment to save or report it.
type Findings[T any] struct {
	mutex sync.Mutex
	value T
}

// Update changes the findings. change may append to a slice, but must not modify the existing
// elements, because earlier snapshots share them.
func (f *Findings[T]) Update(change func(*T)) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	change(&f.value)
}

// Snapshot returns a shallow copy of the findings so far.
func (f *Findings[T]) Snapshot() T {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.value
}
