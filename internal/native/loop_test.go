package native

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

// mapped returns a page of memory outside Go's heap, which starts with text.
func mapped(t *testing.T, text string) []byte {
	const flags = unix.MAP_PRIVATE | unix.MAP_ANONYMOUS
	memory, err := unix.Mmap(-1, 0, 4096, unix.PROT_READ|unix.PROT_WRITE, flags)
	if err != nil {
		t.Fatal(err)
	}
	copy(memory, text)
	return memory
}

func TestALoopPassesEveryArgumentAndShiftsOnlyBuffers(t *testing.T) {
	memory := mapped(t, "")
	format := []byte("%ld %ld %ld %ld %ld %ld %ld %ld %ld\x00")
	// snprintf prints nine arguments, some from registers and some from the stack.
	// Each argument in turn is a buffer.
	for position := range 9 {
		numbers := []any{-1, 2, 3, 4, 5, 6, 7, 8, int64(1) << 40}
		want := slices.Clone(numbers)
		numbers[position] = Address(5000)
		want[position] = 5100
		args := append([]any{AddressOf(memory), 80, format}, numbers...)
		program := Program{Prepare(process.Func("snprintf"), nil, args...)}
		err := program.Loop().Run([]int64{100})
		got := unix.ByteSliceToString(memory[100:])
		if err != nil || got != fmt.Sprint(want...) {
			t.Errorf("got %q and %v, want %v", got, err, want)
		}
	}
}

func TestALoopRunsInOrderAndAllocatesNothing(t *testing.T) {
	memory := mapped(t, "abcd............")
	at := AddressOf(memory)
	// memcmp returns 0 here, so the loop stays in assembly; memcpy does not, so it is resumed.
	notCopied := func(string, int32) error { return errors.New("not copied") }
	same := Prepare(process.Func("memcmp"), notCopied, at, at.Add(8), 1)
	loop := Program{Copy(at.Add(4), at, 1), Copy(at.Add(8), at.Add(4), 1), same, same}.Loop()
	shifts := []int64{3, 0, 2}
	if err := loop.Run(shifts); err != nil || string(memory[:16]) != "abcda.cda.cd...." {
		t.Errorf("got %v and %q", err, memory[:16])
	}
	loop = Program{same, same}.Loop()
	if allocations := testing.AllocsPerRun(100, func() { _ = loop.Run(shifts) }); allocations > 0 {
		t.Errorf("a run made %g allocations", allocations)
	}
}

func TestALoopStopsAtTheCallThatFails(t *testing.T) {
	for failing := range 2 {
		memory := mapped(t, "abcd"+"abXd"+"....")
		at := AddressOf(memory)
		failWithName := func(name string, _ int32) error { return errors.New(name) }
		differs := Prepare(process.Func("memcmp"), failWithName, at, at.Add(4), 1)
		loop := slices.Insert(Program{Copy(at.Add(8), at, 1)}, failing, differs).Loop()
		want := []string{"ab..", "abc."}[failing]
		err := loop.Run([]int64{0, 1, 2, 3})
		if fmt.Sprint(err) != "memcmp" || string(memory[8:12]) != want {
			t.Errorf("got %v and %q, want %q", err, memory[8:12], want)
		}
		if err := loop.Run([]int64{3}); err != nil || memory[11] != 'd' {
			t.Errorf("the next run gave %v and %q", err, memory[8:12])
		}
	}
}

// BenchmarkCall measures what a timed operation costs beyond C's own work, in a loop and alone.
func BenchmarkCall(b *testing.B) {
	call := Prepare(process.Func("abs"), nil, 0)
	loop := Program{call}.Loop()
	shifts := make([]int64, 100)
	b.Run("100 in a loop", func(b *testing.B) {
		for b.Loop() {
			_ = loop.Run(shifts)
		}
	})
	b.Run("1 alone", func(b *testing.B) {
		for b.Loop() {
			_ = call.Run()
		}
	})
}

// randomProgram prints its arguments into memory, copies there, and sometimes fails.
func randomProgram(seed uint64, at Address, results *[]int32) (program Program) {
	random := rand.New(rand.NewPCG(seed, 0))
	status := func(_ string, code int32) error {
		*results = append(*results, code)
		if random.IntN(20) == 0 {
			return errors.New("a planted failure")
		}
		return nil
	}
	place := func() Address { return at.Add(random.Int64N(1000)) }
	format := []byte("%lx %lx %lx %lx %lx %lx %lx %lx %lx\x00")
	for range random.IntN(6) {
		args := []any{place(), 200, format}
		for range 9 {
			integerOrBuffer := []any{random.Int64(), Address(random.Uint32())}
			args = append(args, integerOrBuffer[random.IntN(2)])
		}
		calls := []Call{
			Prepare(process.Func("snprintf"), status, args...),
			Prepare(process.Func("memcmp"), status, place(), place(), random.IntN(3)),
			Copy(place().Add(2000), place(), random.Int64N(100)),
		}
		program = append(program, calls[random.IntN(len(calls))])
	}
	return program
}

func TestTheAssemblyLoopDoesWhatItsGoTwinDoes(t *testing.T) {
	memory := mapped(t, "")
	trace := func(seed uint64, inGo bool) string {
		clear(memory)
		var results []int32
		loop := randomProgram(seed, AddressOf(memory), &results).Loop()
		if inGo {
			loop.resume = loop.resumeInGo
		}
		err := loop.Run([]int64{0, 300, 7, 500}[:seed%5])
		return fmt.Sprintf("%v at call %d of shift %d, after %v, leaving %q",
			err, loop.call, loop.shift, results, memory)
	}
	for seed := range uint64(500) {
		if got, want := trace(seed, false), trace(seed, true); got != want {
			t.Fatalf("seed %d: the assembly gave\n%.500s\nand Go gave\n%.500s", seed, got, want)
		}
	}
}
