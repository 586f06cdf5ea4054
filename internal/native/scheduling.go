package native

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// Yield lets other threads run on this core. A wait loop without it starves
// NCCL's proxy thread when the launcher binds a rank to one core. It must not be
// a raw system call: the garbage collector could never stop a loop of those, and would hang.
func Yield() { _, _, _ = unix.Syscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }

// QuietRuntime keeps Go's monitor thread from interrupting a rank that shares its core.
// While a thread is busy in C, the monitor wakes thousands of times a second; as a
// batch thread it waits for its turn instead. Where that is not allowed, nothing changes.
func QuietRuntime() {
	threads, err := os.Open("/proc/self/task")
	if err != nil {
		return
	}
	defer threads.Close()
	// The kernel lists threads in the order that they started, and the runtime starts its monitor first.
	first, _ := threads.Readdirnames(2)
	if len(first) < 2 {
		return
	}
	monitor, _ := strconv.Atoi(first[1])
	if policy, err := unix.SchedGetAttr(monitor, 0); err == nil && policy.Policy == unix.SCHED_NORMAL {
		policy.Policy = unix.SCHED_BATCH
		_ = unix.SchedSetAttr(monitor, policy, 0)
	}
}
