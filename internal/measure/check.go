package measure

import (
	"time"

	"ncclbench/internal/native"
	"ncclbench/internal/pattern"
	"ncclbench/internal/result"
)

// warmAndCheck makes the untimed calls. Those that are checked count as warm-ups too.
func (t *trial) warmAndCheck() {
	m := t.bench.Method
	for call := range max(1, m.Checks, m.Warmups) {
		run := t.once
		if m.GraphLaunches > 0 && call < m.Checks {
			run = t.onceInGraph
		}
		var took time.Duration
		if call < m.Checks {
			took = t.check(run)
		} else {
			took = run()
		}
		if call == 0 {
			t.firstCall, t.quickest = micros(took), took
		}
	}
	// With no short batch to learn from, the first call, which may have opened connections, would pass for typical.
	if m.Iterations > 0 || m.GraphLaunches > 0 {
		t.quickest = min(t.quickest, t.once())
	}
}

// check runs an operation on fresh data, and holds its output against what it must be.
func (t *trial) check(run func() time.Duration) time.Duration {
	b, device := t.bench, t.bench.Device
	b.seed++
	if !t.active || !t.task.Checkable() || t.wrong > 0 {
		return run()
	}
	input, expected := b.source.Regions(t.call.Shape, t.call.Layout, t.task.Type, t.task.Op, t.call.Rank, b.seed)
	if !covers(t.op.Input, input, t.op.Output, expected) {
		t.ok(device.Fill(t.op.Output, expected.Inverse()))
	}
	t.ok(device.Fill(t.op.Input, input))
	took := run()
	if !t.active {
		return took
	}
	if mismatch, err := device.Compare(t.op.Output, expected); t.ok(err) && mismatch.Wrong > 0 {
		t.describe(mismatch, expected)
	}
	return took
}

// covers reports whether writing the input overwrites all of the output.
func covers(inputAt native.Address, input pattern.Region, outputAt native.Address, output pattern.Region) bool {
	return inputAt <= outputAt && outputAt.Add(output.Bytes()) <= inputAt.Add(input.Bytes())
}

func (t *trial) describe(mismatch pattern.Mismatch, expected pattern.Region) {
	b, kind := t.bench, t.task.Type
	actual := make([]byte, kind.Size())
	t.ok(b.Device.Read(t.op.Output.Add(mismatch.First), actual))
	t.wrong, t.fault = mismatch.Wrong, &result.Fault{
		Rank: b.Rank.Rank, Offset: mismatch.First, Element: mismatch.First / kind.Size(),
		Expected: kind.Format(expected.Element(mismatch.First)), Actual: kind.Format(kind.Load(actual)),
	}
}
