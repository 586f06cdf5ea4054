package native

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"
)

func getenv(name string) string {
	text := append([]byte(name), 0)
	return Address(process.Func("getenv").Call(uintptr(unsafe.Pointer(&text[0])))).CString()
}

func TestVariablesChangeWhileCReadsOthers(t *testing.T) {
	ReserveVariables()
	t.Setenv("NCCLBENCH_TEST_LAST", "there")
	entryCount := len(entries())
	var stop atomic.Bool
	var reading sync.WaitGroup
	reading.Go(func() {
		for !stop.Load() {
			if got := getenv("NCCLBENCH_TEST_LAST"); got != "there" {
				t.Errorf("another variable read as %q", got)
			}
		}
	})
	for round := range 1000 {
		for _, value := range []string{fmt.Sprint(round), "changed", ""} {
			SetenvC("NCCLBENCH_TEST_CHANGING", value)
			if got := getenv("NCCLBENCH_TEST_CHANGING"); got != value {
				t.Errorf("C reads %q, want %q", got, value)
			}
		}
	}
	stop.Store(true)
	reading.Wait()
	if len(entries()) != entryCount {
		t.Errorf("the environment went from %d entries to %d", entryCount, len(entries()))
	}
}
