package measure

import (
	"ncclbench/internal/backend"
	"ncclbench/internal/base/units"
)

// Operations move through the buffers, as they do in nccl-tests, so that caches do not make them
// look faster than they are. The part of a buffer that one operation uses is a slot.
// A guard lies on each side of a slot, and must never be written.
//
//	| guard | slot 0 | guard | guard | slot 1 | guard | ...
//
// A batch may have more operations than there are slots. Then its last operations take one slot
// each, and can be checked. The operations before them are surplus operations. A surplus operation
// must not leave a correct output in a slot, or it would hide a checked operation that did nothing:
//
//   - Out of place, a surplus operation reads its input one guard early, so its output is wrong.
//   - In place, it runs in the send buffer, which is not needed for anything else.
const (
	// The two guards between slots keep the alignment that a slot would have without them.
	smallGuard = 64
	largeGuard = 2 * units.KiB
	// firstSlot is where the slots start in a buffer.
	firstSlot = 2 * largeGuard
	// guardRoom is what each buffer has for guards, beyond its capacity.
	guardRoom = 256 * units.KiB
	// maxSlots bounds the work of checking one batch.
	maxSlots = 4096
)

// slots is how one case divides the buffers.
type slots struct {
	guard, stride int64
	count         int
}

// divide returns the slots for operations of the given size, in buffers of the given capacity.
func divide(capacity, bytes int64) slots {
	s := slots{guard: smallGuard, count: 1}
	if bytes >= 2*largeGuard {
		s.guard = largeGuard
	}
	s.stride = bytes + 2*s.guard
	if bytes > 0 {
		s.count = int(min(capacity/bytes, (capacity+guardRoom-firstSlot)/s.stride, maxSlots))
	}
	return s
}

// surplus returns the call for the operations that have no slot of their own.
func (s slots) surplus(call backend.Call) backend.Call {
	if call.InPlace {
		call.Send, call.Recv = call.Recv, call.Send
	} else {
		call.Send = call.Send.Add(-s.guard)
	}
	return call
}

// cursor hands out the slots to the operations of one batch.
type cursor struct {
	// used is how many slots the batch uses, and next is the one for the next operation.
	used, next int
	// surplus counts the operations still to come that have no slot of their own.
	surplus int
}

// cursorFor returns a cursor that gives the last of the operations the last slot.
func (s slots) cursorFor(operations int) cursor {
	c := cursor{used: min(s.count, operations)}
	c.surplus = operations - c.used
	c.next = (c.used - c.surplus%c.used) % c.used
	return c
}

// take fills shifts with the offsets of the next operations' slots. It stops where the surplus
// operations end, and returns how many it has filled and whether they are surplus.
func (c *cursor) take(shifts []int64, stride int64) (count int, surplus bool) {
	count = len(shifts)
	surplus = c.surplus > 0
	if surplus {
		count = min(count, c.surplus)
		c.surplus -= count
	}
	for i := range count {
		shifts[i] = int64(c.next) * stride
		c.next++
		if c.next == c.used {
			c.next = 0
		}
	}
	return count, surplus
}
