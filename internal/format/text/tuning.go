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

// WriteTuning shows each collective's ranges, and the lines to set.
func WriteTuning(w io.Writer, r *tuning.Report) error {
	if !r.Measured() {
		return nil
	}
	var out strings.Builder
	out.WriteString(strings.Join(r.About, "\n") + "\n")
	for _, outcome := range r.Collectives {
		fmt.Fprintf(&out, "\n%s: %s tried\n", outcome.Series, units.Count(len(outcome.Tried), "setting"))
		var rows [][]string
		for _, r := range outcome.Ranges {
			row := []string{units.Bytes(r.From), units.Bytes(r.To), r.Default, "default", "-"}
			if r.Best != nil {
				row[3], row[4] = r.Best.String(), fmt.Sprintf("%.1f%%", r.GainPercent)
			}
			rows = append(rows, row)
		}
		if err := Grid(&out, []string{"from", "to", "NCCL's default", "best", "time saved"}, rows); err != nil {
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

func writeRecommendation(out *strings.Builder, r tuning.Recommendation, series result.Series) {
	byGain := func(a, b tuning.Effect) int { return cmp.Compare(a.GainPercent(), b.GainPercent()) }
	gains := slices.DeleteFunc(slices.Clone(r.Sizes), func(e tuning.Effect) bool { return !e.Confirmed })
	best, worst := slices.MaxFunc(gains, byGain), slices.MinFunc(r.Sizes, byGain)
	fmt.Fprintf(out, "\n# %s saves up to %.1f%% of the time (at %s), ", r.Setting, best.GainPercent(), units.Bytes(best.Bytes))
	if worst.GainPercent() < 0 {
		fmt.Fprintf(out, "and elsewhere costs up to %.1f%% more (at %s).\n", -worst.GainPercent(), units.Bytes(worst.Bytes))
	} else {
		out.WriteString("and costs nothing at the other sizes.\n")
	}
	if r.Setting.Channels > 0 {
		out.WriteString("# NCCL applies the channel count to every collective.\n")
	}
	if r.Setting.Algorithm != "" && r.Setting.Algorithm != "Ring" && r.Setting.Algorithm != "Tree" {
		fmt.Fprintf(out, "# %s lacks some types and operations; this was tried with %s.\n", r.Setting.Algorithm, series)
	}
	for _, line := range r.Environment {
		fmt.Fprintf(out, "export %s\n", line)
	}
}
