package record

import (
	"testing"

	"ncclbench/internal/result"
)

func TestAnEndlessRunKeepsItsLatestWholeCycles(t *testing.T) {
	const perCycle = MaxRows / 10
	const cycles = 12
	r := New(result.Run{}, "", nil)
	rows := make([]result.Row, perCycle)
	for cycle := range cycles {
		for i := range rows {
			rows[i].Cycle = cycle
		}
		if err := r.Add(rows); err != nil {
			t.Fatal(err)
		}
	}
	run := r.Snapshot()
	kept := len(run.Results)
	firstCycle := run.Results[0].Cycle
	allCounted := kept+run.DroppedRows == perCycle*cycles
	droppedWholeCycles := run.DroppedRows == firstCycle*perCycle
	if kept > MaxRows || !allCounted || !droppedWholeCycles {
		t.Errorf("kept %d rows from cycle %d, and dropped %d", kept, firstCycle, run.DroppedRows)
	}
}
