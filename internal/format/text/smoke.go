package text

import (
	"fmt"
	"io"
	"strings"

	"ncclbench/internal/base/units"
	"ncclbench/internal/result"
	"ncclbench/internal/verdict/probes"
)

// WriteSmoke sums up a smoke test on one screen, ending in PASS or FAIL.
func WriteSmoke(w io.Writer, run *result.Run) error {
	var out strings.Builder
	if len(run.Results) > 0 {
		out.WriteString(strings.Join(Header(run), "\n") + "\n\n")
		if err := Grid(&out, []string{"collective", "latency µs", "large", "algbw GB/s", "busbw GB/s", "check"}, collectiveRows(run)); err != nil {
			return err
		}
		out.WriteString("\n")
	}
	for _, line := range Skipped(run) {
		out.WriteString(line + "\n")
	}
	kinds, speeds := probes.ByKind(run)
	for _, kind := range kinds {
		sorted := speeds[kind]
		fmt.Fprintf(&out, "%s: %s GB/s", kind, units.Number(sorted[0]))
		if len(sorted) > 1 {
			fmt.Fprintf(&out, " to %s GB/s over %d", units.Number(sorted[len(sorted)-1]), len(sorted))
		}
		out.WriteString(".\n")
	}
	if len(run.Results) > 0 && result.OnOneDevice(run.Ranks) {
		out.WriteString("With one device, no link was exercised.\n")
	}
	if run.Status == result.OK {
		fmt.Fprintf(&out, "PASS: the data was right in %s, and nothing is far below its like.\n", run.Verified)
	} else {
		reason, _, _ := strings.Cut(run.Reason, "\n")
		fmt.Fprintf(&out, "FAIL: %s\n", reason)
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// collectiveRows shows each collective's smallest and largest size, out of place.
func collectiveRows(run *result.Run) (rows [][]string) {
	for _, row := range run.Results {
		if len(rows) == 0 || rows[len(rows)-1][0] != row.Collective {
			rows = append(rows, []string{row.Collective, units.Number(row.Time), "", "", "", string(result.Correct)})
		}
		cells := rows[len(rows)-1]
		if row.Check == result.Wrong {
			cells[5] = "WRONG"
		}
		if row.Placement == result.OutOfPlace && row.Moved() {
			cells[2], cells[3], cells[4] = units.Bytes(row.Bytes), units.Number(*row.AlgBW), units.Number(*row.BusBW)
		}
	}
	return rows
}
