package diagnose

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"ncclbench/internal/report"
	"ncclbench/internal/units"
)

// shownItems keeps each list in the words short; the JSON has them all.
const shownItems = 20

func (s Suspect) String() string {
	if strings.HasPrefix(s.Problem, slow) {
		return fmt.Sprintf("%s is %s: %s", s.Name, s.Problem, against(s.BusBW, s.Healthy))
	}
	return fmt.Sprintf("%s: %s", s.Name, s.Problem)
}

// summary returns what is known besides the suspects.
func (r *Report) summary(limit int) (lines []string) {
	for _, list := range []struct {
		label string
		items []string
	}{{"Finding", r.Findings}, {"In doubt", r.Doubts}, {"Note", r.Notes}} {
		for _, item := range list.items[:min(limit, len(list.items))] {
			lines = append(lines, list.label+": "+item+".")
		}
		if len(list.items) > limit {
			lines = append(lines, fmt.Sprintf("%s: %d more, in --format json.", list.label, len(list.items)-limit))
		}
	}
	var levels []string
	for lane, level := range r.evidence.levels {
		text := fmt.Sprintf("%s GB/s on %s", units.Number(level), r.evidence.Lanes[lane].Name)
		if together := fastest(r.evidence.together[lane]); together > 0 {
			text += fmt.Sprintf(" (%s all together)", units.Number(together))
		}
		if level > 0 {
			levels = append(levels, text)
		}
	}
	if levels != nil {
		lines = append(lines, "A healthy pair's busbw: "+units.List(levels, 8)+".")
	}
	if r.Verified.Operations > 0 {
		lines = append(lines, fmt.Sprintf("The data of %s was checked.", r.Verified))
	}
	return lines
}

// WriteText gives the answer in words.
func (r *Report) WriteText(w io.Writer) error {
	if !r.Measured() {
		return nil
	}
	lines := append(slices.Clone(r.About), "")
	for i, s := range r.Suspects {
		lines = append(lines, "Suspect: "+s.String())
		for _, evidence := range s.Evidence {
			if i < shownItems {
				lines = append(lines, "    "+evidence)
			}
		}
	}
	var out strings.Builder
	for _, line := range slices.Concat(lines, r.summary(shownItems), []string{r.Verdict}) {
		out.WriteString(report.Printable(line) + "\n")
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// hostWord keeps a name from a log from meaning anything to a shell or a hostfile.
func hostWord(host string) string { return notInHostNames.ReplaceAllString(host, "_") }

var notInHostNames = regexp.MustCompile(`[^\w.-]`)

// WriteHostfile lists the healthy hosts for Open MPI's --hostfile.
func (r *Report) WriteHostfile(w io.Writer) error {
	var out strings.Builder
	for _, host := range r.Healthy {
		fmt.Fprintf(&out, "%s slots=%d\n", hostWord(host.Host), host.Slots)
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// WriteExclude lists the suspect hosts for Slurm's --exclude.
func (r *Report) WriteExclude(w io.Writer) error {
	var hosts []string
	for _, s := range r.Suspects {
		hosts = append(hosts, hostWord(s.Host))
	}
	_, err := fmt.Fprintln(w, strings.Join(slices.Compact(hosts), ","))
	return err
}
