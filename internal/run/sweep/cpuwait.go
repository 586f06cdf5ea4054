package sweep

import (
	"fmt"
	"os"
	"time"
)

// cpuWait returns how long the calling thread has been ready to run while other threads had the
// processors. It returns 0 if the kernel does not say.
func cpuWait() time.Duration {
	var running, waiting time.Duration
	text, _ := os.ReadFile("/proc/thread-self/schedstat") // after an error, the scan finds nothing
	_, _ = fmt.Sscan(string(text), &running, &waiting)
	return waiting
}
