package gate

import (
	"strings"
	"testing"

	"ncclbench/internal/result"
)

func row(group int, bytes int64, busBW float64) result.Row {
	return result.Row{
		Collective: "allreduce",
		Group:      group,
		Placement:  result.OutOfPlace,
		Bytes:      bytes,
		Time:       1,
		AlgBW:      &busBW,
		BusBW:      &busBW,
		Check:      result.Correct,
	}
}

func TestTheFloorAppliesToEachGroupsLargestSize(t *testing.T) {
	ranks := []result.Rank{{}, {}, {Group: 1}, {Group: 1}, {Group: 2}}
	for want, rows := range map[string][]result.Row{
		"":                      {row(0, 8, 0.1), row(0, 64, 10), row(1, 48, 10)},
		"group 1, 48 B":         {row(0, 64, 99), row(1, 8, 99), row(1, 48, 9.99)},
		"no link was exercised": {row(2, 64, 99)},
		"nothing was measured":  {},
	} {
		gate := New(&result.Run{Ranks: ranks, Method: result.Method{MinBusBW: 10, Checks: 1}})
		gate.Judge(rows)
		err := gate.Verdict()
		if want == "" && err != nil {
			t.Errorf("got %v, want a pass", err)
		}
		if want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
