package load

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"ncclbench/internal/result"
)

// recorded is a folder of logs that are not part of the repository.
const recorded = "../../../../shared/data"

func recordedText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Skip("no recorded logs here")
	}
	return string(text)
}

func meanBusBW(run *result.Run) (mean float64) {
	for _, row := range run.Results {
		if row.BusBW != nil {
			mean += *row.BusBW / float64(len(run.Results))
		}
	}
	return mean
}

// checkFigures compares a run with figures given as text: the lines in its table, its ranks
// ("-" if the log lists none), and its average bus bandwidth (not a number if the run died).
func checkFigures(t *testing.T, run *result.Run, lines, ranks, average string) {
	t.Helper()
	// Each line has two rows: out-of-place and in-place.
	if got := strconv.Itoa(len(run.Results) / 2); got != lines {
		t.Errorf("got %s lines, want %s", got, lines)
	}
	if got := strconv.Itoa(len(run.Ranks)); got != strings.Replace(ranks, "-", "0", 1) {
		t.Errorf("got %s ranks, want %s", got, ranks)
	}
	want, err := strconv.ParseFloat(average, 64)
	wantOK := err == nil
	gotOK := run.Status == result.OK
	if gotOK != wantOK || math.Abs(meanBusBW(run)-want) > 0.006 {
		t.Errorf("status %s and mean busbw %g, want %s", run.Status, meanBusBW(run), average)
	}
}

func TestPublicLogs(t *testing.T) {
	sources := recordedText(t, recorded+"/public-logs/SOURCES.tsv")
	lines := strings.Split(strings.TrimSpace(sources), "\n")
	for _, line := range lines[1:] {
		fields := strings.Split(line, "\t")
		t.Run(fields[0], func(t *testing.T) {
			runs := checkEncodings(t, recordedText(t, recorded+"/public-logs/"+fields[0]))
			// Each of these fields has one value for each run in the log.
			rows := strings.Split(fields[4], ";")
			ranks := strings.Split(fields[5], ";")
			averages := strings.Split(fields[6], ";")
			if len(runs) != len(rows) {
				t.Fatalf("%d runs, want %d", len(runs), len(rows))
			}
			for i, run := range runs {
				checkFigures(t, run, rows[i], ranks[i], averages[i])
			}
		})
	}
}

func TestRecordedNCCLTestsRuns(t *testing.T) {
	paths, _ := filepath.Glob(recorded + "/peer-runs/*/*")
	if len(paths) == 0 {
		t.Skip("no recorded logs here")
	}
	for _, path := range paths {
		t.Run(strings.TrimPrefix(path, recorded), func(t *testing.T) {
			// The expected figures come from the text log. A -J file has its log next to it.
			log := recordedText(t, strings.Replace(path, ".json", ".log", 1))
			count := func(pattern string) string {
				return fmt.Sprint(len(regexp.MustCompile(pattern).FindAllString(log, -1)))
			}
			average := regexp.MustCompile(`bandwidth +: (\S+)`).FindStringSubmatch(log)[1]
			run := checkEncodings(t, recordedText(t, path))[0]
			checkFigures(t, run, count(`(?m)^ +\d+ +\d+ +[a-z]`), count(`# +Rank`), average)
		})
	}
}
