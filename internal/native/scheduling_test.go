package native

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"
)

var sleepsText = regexp.MustCompile(`(?m)^voluntary_ctxt_switches:\s*(\d+)`)

// sleeps returns how often each thread has gone to sleep.
func sleeps(t *testing.T) map[int]int {
	counts := map[int]int{}
	paths, _ := filepath.Glob("/proc/self/task/*/status")
	for _, path := range paths {
		status, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		thread, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
		counts[thread], _ = strconv.Atoi(string(sleepsText.FindSubmatch(status)[1]))
	}
	return counts
}

// A new Go release could start its threads in another order.
func TestQuietRuntimeFindsTheThreadThatKeepsWaking(t *testing.T) {
	if own, err := unix.SchedGetAttr(0, 0); err != nil || own.Policy != unix.SCHED_NORMAL {
		t.Skip("the tests do not run under the normal policy")
	}
	before, call := sleeps(t), Copy(0, 0, 0)
	restless := 0
	for restless == 0 {
		for range 100_000 {
			_ = call.Run()
		}
		for thread, count := range sleeps(t) {
			if count-before[thread] > 200 {
				restless = thread
			}
		}
	}
	QuietRuntime()
	for thread := range sleeps(t) {
		if policy, err := unix.SchedGetAttr(thread, 0); err != nil || (policy.Policy == unix.SCHED_BATCH) != (thread == restless) {
			t.Errorf("thread %d has %+v (%v), and the restless one is %d", thread, policy, err, restless)
		}
	}
}
