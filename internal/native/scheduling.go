package native

import (
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

// Yield lets other threads run on this core. A wait loop without it starves
// NCCL's proxy thread when the launcher binds a rank to one core. It must not be
// a raw system call: the garbage collector could never stop a loop of those, and would hang.
func Yield() { _, _, _ = unix.Syscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }

// QuietRuntime keeps Go's own threads from interrupting a rank that shares their core.
// While a thread is busy in C, Go's monitor wakes thousands of times a second; as a batch
// thread it waits for its turn instead. Go's threads have no mark, so this takes all but the
// process's first, and must come before a library is loaded. It reports whether the system allowed it.
func QuietRuntime() (changed bool) {
	threads, _ := os.ReadDir("/proc/self/task")
	for _, entry := range threads {
		thread, _ := strconv.Atoi(entry.Name())
		if policy, err := unix.SchedGetAttr(thread, 0); err == nil && policy.Policy == unix.SCHED_NORMAL && thread != os.Getpid() {
			policy.Policy = unix.SCHED_BATCH
			changed = unix.SchedSetAttr(thread, policy, 0) == nil || changed
		}
	}
	return changed
}

// ClaimThread locks the goroutine to its thread, and exempts that thread,
// and those that a library starts from it, from QuietRuntime.
func ClaimThread() {
	runtime.LockOSThread()
	if policy, err := unix.SchedGetAttr(os.Getpid(), 0); err == nil {
		_ = unix.SchedSetAttr(0, policy, 0) // it succeeds wherever QuietRuntime did
	}
}
