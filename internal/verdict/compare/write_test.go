package compare_test

import (
	"encoding/json"
	"encoding/xml"
	"strings"
	"testing"

	"ncclbench/internal/base/units"
	"ncclbench/internal/format/text"
	"ncclbench/internal/verdict/compare"
)

const awkwardName = "<b>&|\x1b[2J"

// written prints a comparison with two regressions and a launch that did not finish.
func written(t *testing.T, format string) string {
	t.Helper()
	candidate := compare.Edited(compare.Steady(awkwardName, 1), compare.Slower(1.2, 16*units.MiB, units.TiB))
	candidate[0].Status = "interrupted"
	var out strings.Builder
	if err := text.WriteComparison(&out, compare.MustCompare(t, compare.Steady("base", 5), candidate), format); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(out.String(), "\x1b") || format != "table" && strings.Contains(out.String(), "<b>") {
		t.Errorf("a name is not text in\n%s", &out)
	}
	return out.String()
}

func TestForPeople(t *testing.T) {
	for _, format := range []string{"table", "markdown"} {
		text := written(t, format)
		for _, want := range []string{"Regression: ", "5 launches, NCCL 2.28.3", "1 launch, NCCL 2.28.3", "16 MiB to 1 GiB in-place: +", "(interval +1", "did not finish"} {
			if !strings.Contains(text, want) {
				t.Errorf("%s lacks %q:\n%s", format, want, text)
			}
		}
	}
}

func TestJSON(t *testing.T) {
	var c compare.Comparison
	if err := json.Unmarshal([]byte(written(t, "json")), &c); err != nil {
		t.Fatal(err)
	}
	f := c.Findings[2]
	if c.ExitCode != 1 || c.ThresholdPercent != 5 || f.Band != compare.Bandwidth || f.Verdict != compare.Regression || f.Interval[0] > 20 || f.Interval[1] < 20 {
		t.Errorf("got %+v", c)
	}
}

func TestJUnit(t *testing.T) {
	var file struct {
		Suite struct {
			Tests    int `xml:"tests,attr"`
			Failures int `xml:"failures,attr"`
			Errors   int `xml:"errors,attr"`
			Cases    []struct {
				Error struct {
					Message string `xml:"message,attr"`
				} `xml:"error"`
			} `xml:"testcase"`
		} `xml:"testsuite"`
	}
	if err := xml.Unmarshal([]byte(written(t, "junit")), &file); err != nil {
		t.Fatal(err)
	}
	if s := file.Suite; s.Tests != 7 || len(s.Cases) != 7 || s.Failures != 2 || s.Errors != 1 || !strings.HasPrefix(s.Cases[0].Error.Message, "<b>&|") {
		t.Errorf("got %+v", s)
	}
}
