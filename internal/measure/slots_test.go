package measure

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestSlotsAndGuardsFitTheBuffers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 10_000 {
		capacity := random.Int64N(1 << (1 + random.IntN(36)))
		bytes := random.Int64N(capacity+1) >> random.IntN(30)
		s := divide(capacity, bytes)
		end := firstSlot + int64(s.count-1)*s.stride + bytes + s.guard
		tooFew := s.count < 1
		if bytes > 0 && s.count < int(min(capacity/bytes, fullBatch)) {
			tooFew = true
		}
		if tooFew || end > capacity+guardRoom {
			t.Fatalf("%d bytes in a capacity of %d: %+v", bytes, capacity, s)
		}
	}
}

func TestTheLastOperationsEachTakeASlot(t *testing.T) {
	for operations, want := range map[int][]int64{
		2: {0, 10},
		3: {0, 10, 20},
		7: {-20, 0, -10, -20, 0, 10, 20},
	} {
		c := slots{count: 3}.cursorFor(operations)
		var got []int64
		for len(got) < operations {
			shifts := make([]int64, min(3, operations-len(got)))
			count, surplus := c.take(shifts, 10)
			for _, shift := range shifts[:count] {
				if surplus {
					shift = -shift
				}
				got = append(got, shift)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%d operations ran at %v, with the surplus ones negative; want %v",
				operations, got, want)
		}
	}
}

func TestFillingAChainIsNoStall(t *testing.T) {
	const operation, fill = 10 * time.Millisecond, 300 * time.Millisecond
	steps := []step{
		{took: fill + operation, operations: 1},
		{took: fill + 20*operation, operations: 20},
		{took: fill + 20*operation + time.Second, operations: 20},
	}
	got := stallsAmong(steps, operation+fill/20)
	if !slices.Equal(got, []stall{{Step: 2, Lost: time.Second}}) {
		t.Errorf("got %v", got)
	}
}
