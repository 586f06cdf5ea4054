package native

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestAPreparedCallShiftsItsBuffersAndAllocatesNothing(t *testing.T) {
	memory, err := unix.Mmap(-1, 0, 8, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		t.Fatal(err)
	}
	copy(memory, "abcd....")
	call := Copy(AddressOf(memory).Add(4), AddressOf(memory), 2)
	if allocations := testing.AllocsPerRun(100, func() { _ = call.Run(1) }); allocations > 0 || string(memory) != "abcd.bc." {
		t.Errorf("memory is %q after calls that made %g allocations each", memory, allocations)
	}
}

// BenchmarkCall is what a call from Go adds to every timed operation.
func BenchmarkCall(b *testing.B) {
	call := Copy(0, 0, 0)
	for b.Loop() {
		_ = call.Run(0)
	}
}
