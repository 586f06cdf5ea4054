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

// recorded holds logs that are not part of the repository.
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

func checkFigures(t *testing.T, run *result.Run, rows, ranks, average string) {
	t.Helper()
	if got := fmt.Sprint(len(run.Results)/2, " ", len(run.Ranks)); got != rows+" "+strings.Replace(ranks, "-", "0", 1) {
		t.Errorf("rows and ranks are %s, want %s %s", got, rows, ranks)
	}
	want, err := strconv.ParseFloat(average, 64)
	if died := err != nil; died != (run.Status != result.OK) || math.Abs(meanBusBW(run)-want) > 0.006 {
		t.Errorf("status %s and mean busbw %g, want %s", run.Status, meanBusBW(run), average)
	}
}

func TestPublicLogs(t *testing.T) {
	lines := strings.Split(strings.TrimSpace(recordedText(t, recorded+"/public-logs/SOURCES.tsv")), "\n")
	for _, line := range lines[1:] {
		fields := strings.Split(line, "\t")
		t.Run(fields[0], func(t *testing.T) {
			runs := checkEncodings(t, recordedText(t, recorded+"/public-logs/"+fields[0]))
			rows, ranks, averages := strings.Split(fields[4], ";"), strings.Split(fields[5], ";"), strings.Split(fields[6], ";")
			if len(runs) != len(rows) {
				t.Fatalf("%d runs, want %d", len(runs), len(rows))
			}
			for i, run := range runs {
				checkFigures(t, run, rows[i], ranks[i], averages[i])
			}
		})
	}
}

func TestPeerRuns(t *testing.T) {
	paths, _ := filepath.Glob(recorded + "/peer-runs/*/*")
	if len(paths) == 0 {
		t.Skip("no recorded logs here")
	}
	for _, path := range paths {
		t.Run(strings.TrimPrefix(path, recorded), func(t *testing.T) {
			log := recordedText(t, strings.Replace(path, ".json", ".log", 1)) // a -J file has its log beside it
			count := func(pattern string) string {
				return fmt.Sprint(len(regexp.MustCompile(pattern).FindAllString(log, -1)))
			}
			average := regexp.MustCompile(`bandwidth +: (\S+)`).FindStringSubmatch(log)[1]
			checkFigures(t, checkEncodings(t, recordedText(t, path))[0], count(`(?m)^ +\d+ +\d+ +[a-z]`), count(`# +Rank`), average)
		})
	}
}
