package text

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"ncclbench/internal/base/console"
	"ncclbench/internal/base/units"
	"ncclbench/internal/verdict/diagnosis"
)

// DiagnosisSummary returns what a diagnosis says besides its suspects and its verdict.
func DiagnosisSummary(r *diagnosis.Report) (lines []string) {
	addList := func(label string, items []string) {
		for _, item := range shortenForPeople(items) {
			lines = append(lines, label+": "+item+".")
		}
	}
	addList("Finding", r.Findings)
	addList("In doubt", r.Doubts)
	addList("Note", r.Notes)
	var levels []string
	for _, level := range r.Levels {
		text := fmt.Sprintf("%s GB/s on %s", units.Number(level.BusBW), level.Lane)
		if level.Together > 0 {
			text += fmt.Sprintf(" (%s all together)", units.Number(level.Together))
		}
		levels = append(levels, text)
	}
	if levels != nil {
		lines = append(lines, "A healthy pair's busbw: "+units.List(levels, 8)+".")
	}
	if r.Verified.Operations > 0 {
		lines = append(lines, fmt.Sprintf("The data of %s was checked.", r.Verified))
	}
	return lines
}

// WriteDiagnosis gives the answer in words.
func WriteDiagnosis(w io.Writer, r *diagnosis.Report) error {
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
	for _, line := range slices.Concat(lines, DiagnosisSummary(r), []string{r.Verdict}) {
		out.WriteString(console.Printable(line) + "\n")
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// hostWord keeps a name from a log from meaning anything to a shell or a hostfile.
func hostWord(host string) string { return notInHostNames.ReplaceAllString(host, "_") }

var notInHostNames = regexp.MustCompile(`[^\w.-]`)

// WriteHostfile lists the healthy hosts for Open MPI's --hostfile.
func WriteHostfile(w io.Writer, r *diagnosis.Report) error {
	var out strings.Builder
	for _, host := range r.Healthy {
		fmt.Fprintf(&out, "%s slots=%d\n", hostWord(host.Host), host.Slots)
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// WriteExclude lists the suspect hosts for Slurm's --exclude.
func WriteExclude(w io.Writer, r *diagnosis.Report) error {
	var hosts []string
	for _, s := range r.Suspects {
		hosts = append(hosts, hostWord(s.Host))
	}
	_, err := fmt.Fprintln(w, strings.Join(slices.Compact(hosts), ","))
	return err
}
