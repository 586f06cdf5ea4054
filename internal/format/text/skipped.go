package text

import (
	"fmt"
	"slices"
	"strings"

	"ncclbench/internal/base/console"
	"ncclbench/internal/result"
)

// Skipped describes what could not run, in one line for each reason.
func Skipped(run *result.Run) (lines []string) {
	var reasons []string
	byReason := map[string][]result.Skip{}
	for _, skip := range run.Skipped {
		if byReason[skip.Reason] == nil {
			reasons = append(reasons, skip.Reason)
		}
		byReason[skip.Reason] = append(byReason[skip.Reason], skip)
	}
	for _, reason := range reasons {
		line := fmt.Sprintf("Skipped %s: %s.", nameSkips(byReason[reason]), reason)
		lines = append(lines, console.Printable(line))
	}
	return lines
}

// nameSkips names several combinations at once, as in "allreduce/reduce half sum/avg".
func nameSkips(skips []result.Skip) string {
	distinct := func(field func(result.Skip) string) string {
		var values []string
		for _, skip := range skips {
			value := field(skip)
			if value != result.NoOp && !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
		return strings.Join(values, "/")
	}
	collectives := distinct(func(s result.Skip) string { return s.Collective })
	types := distinct(func(s result.Skip) string { return s.Type })
	ops := distinct(func(s result.Skip) string { return s.Op })
	return strings.TrimSpace(collectives + " " + types + " " + ops)
}
