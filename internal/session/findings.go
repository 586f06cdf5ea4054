package session

import "sync"

// Findings holds what a command has found out so far, besides the rows of the result.
// Rank 0 adds to it, and the watchdog may read it at any moment to save or report it.
type Findings[T any] struct {
	mutex sync.Mutex
	value T
}

// Update changes the findings. It may append to their lists, but must not change what is in them.
func (f *Findings[T]) Update(change func(*T)) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	change(&f.value)
}

// Snapshot returns the findings as they stand.
func (f *Findings[T]) Snapshot() T {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.value
}
