package native

import (
	"os"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOnlyClaimedThreadsKeepTheNormalPolicy(t *testing.T) {
	own, err := unix.SchedGetAttr(os.Getpid(), 0)
	if err != nil || own.Policy != unix.SCHED_NORMAL {
		t.Skip("the tests do not run under the normal policy")
	}
	claimed := make(chan int)
	wantNormal := map[int]bool{}
	threads, _ := os.ReadDir("/proc/self/task")
	for _, entry := range threads {
		thread, _ := strconv.Atoi(entry.Name())
		wantNormal[thread] = thread == os.Getpid()
	}
	QuietRuntime()
	for range 4 {
		go func() {
			ClaimThread()
			claimed <- unix.Gettid()
			<-t.Context().Done()
		}()
		wantNormal[<-claimed] = true
	}
	for thread, want := range wantNormal {
		policy, err := unix.SchedGetAttr(thread, 0)
		if err == nil && (policy.Policy == unix.SCHED_NORMAL) != want {
			t.Errorf("thread %d has policy %d; claimed: %v", thread, policy.Policy, want)
		}
	}
}
