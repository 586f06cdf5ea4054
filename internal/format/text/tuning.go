package text

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"ncclbench/internal/base/console"
	"ncclbench/internal/base/units"
	"ncclbench/internal/result"
	"ncclbench/internal/verdict/tuning"
)

var tuningColumns = []string{"from", "to", "NCCL's default", "best", "time saved"}

// WriteTuning prints the best setting for each range of sizes of each collective.
// After each table come the environment variables that apply the recommended settings.
func WriteTuning(w io.Writer, r *tuning.Report) error {
	if !r.Measured() {
		return nil
	}
	var out strings.Builder
	out.WriteString(strings.Join(r.About, "\n") + "\n")
	for _, outcome := range r.Collectives {
		tried := units.Count(len(outcome.Tried), "setting")
		fmt.Fprintf(&out, "\n%s: %s tried\n", outcome.Series, tried)
		var rows [][]string
		for _, sizes := range outcome.Ranges {
			best := "default"
			timeSaved := "-"
			if sizes.Best != nil {
				best = sizes.Best.String()
				timeSaved = fmt.Sprintf("%.1f%%", sizes.GainPercent)
			}
			from, to := units.Bytes(sizes.From), units.Bytes(sizes.To)
			rows = append(rows, []string{from, to, sizes.Default, best, timeSaved})
		}
		if err := Grid(&out, tuningColumns, rows); err != nil {
			return err
		}
		for _, rejected := range outcome.Rejected {
			fmt.Fprintf(&out, "Ruled out: %s\n", console.Printable(rejected))
		}
		for _, recommendation := range outcome.Recommendations {
			writeRecommendation(&out, recommendation, outcome.Series)
		}
		if len(outcome.Recommendations) == 0 {
			out.WriteString("The default is already best.\n")
		}
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// writeRecommendation prints lines that can be pasted into a shell script.
func writeRecommendation(out *strings.Builder, r tuning.Recommendation, series result.Series) {
	byGain := func(a, b tuning.Effect) int { return cmp.Compare(a.GainPercent(), b.GainPercent()) }
	isUnconfirmed := func(effect tuning.Effect) bool { return !effect.Confirmed }
	confirmed := slices.DeleteFunc(slices.Clone(r.Sizes), isUnconfirmed)
	best := slices.MaxFunc(confirmed, byGain)
	worst := slices.MinFunc(r.Sizes, byGain)

	fmt.Fprintf(out, "\n# %s saves up to %.1f%% of the time (at %s). ",
		r.Setting, best.GainPercent(), units.Bytes(best.Bytes))
	if worst.GainPercent() < 0 {
		fmt.Fprintf(out, "Other sizes take up to %.1f%% longer (at %s).\n",
			-worst.GainPercent(), units.Bytes(worst.Bytes))
	} else {
		out.WriteString("No measured size takes longer.\n")
	}
	if r.Setting.Channels > 0 {
		out.WriteString("# NCCL applies the channel count to every collective.\n")
	}
	algorithm := r.Setting.Algorithm
	supportsEverything := algorithm == "" || algorithm == "Ring" || algorithm == "Tree"
	if !supportsEverything {
		fmt.Fprintf(out, "# %s does not support every type and operation. It was tested with %s.\n",
			algorithm, series)
	}
	for _, assignment := range r.Environment {
		fmt.Fprintf(out, "export %s\n", assignment)
	}
}
