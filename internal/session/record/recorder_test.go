package record

import (
	"testing"

	"ncclbench/internal/result"
)

func TestAnEndlessRunKeepsItsLatestWholeCycles(t *testing.T) {
	const perCycle, cycles = MaxRows / 10, 12
	r, rows := New(result.Run{}, "", nil), make([]result.Row, perCycle)
	for cycle := range cycles {
		for i := range rows {
			rows[i].Cycle = cycle
		}
		if err := r.Add(rows); err != nil {
			t.Fatal(err)
		}
	}
	run := r.Snapshot()
	if kept := len(run.Results); kept > MaxRows || kept+run.DroppedRows != perCycle*cycles || run.Results[0].Cycle*perCycle != run.DroppedRows {
		t.Errorf("kept %d rows from cycle %d, and dropped %d", kept, run.Results[0].Cycle, run.DroppedRows)
	}
}
