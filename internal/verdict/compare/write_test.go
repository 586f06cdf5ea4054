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
	slowdown := compare.Slower(1.2, 16*units.MiB, units.TiB)
	candidate := compare.Edited(compare.Steady(awkwardName, 1), slowdown)
	candidate[0].Status = "interrupted"
	comparison := compare.MustCompare(t, compare.Steady("base", 5), candidate)
	var out strings.Builder
	if err := text.WriteComparison(&out, comparison, format); err != nil {
		t.Fatal(err)
	}
	hasControlCode := strings.Contains(out.String(), "\x1b")
	hasMarkup := format != "table" && strings.Contains(out.String(), "<b>")
	if hasControlCode || hasMarkup {
		t.Errorf("a name is not escaped in\n%s", &out)
	}
	return out.String()
}

func TestForPeople(t *testing.T) {
	for _, format := range []string{"table", "markdown"} {
		output := written(t, format)
		for _, want := range []string{
			"Regression: ",
			"5 launches, NCCL 2.28.3",
			"1 launch, NCCL 2.28.3",
			"16 MiB to 1 GiB in-place: +",
			"(interval +1",
			"did not finish",
		} {
			if !strings.Contains(output, want) {
				t.Errorf("%s lacks %q:\n%s", format, want, output)
			}
		}
	}
}

func TestJSON(t *testing.T) {
	var c compare.Comparison
	if err := json.Unmarshal([]byte(written(t, "json")), &c); err != nil {
		t.Fatal(err)
	}
	if c.ExitCode != 1 || c.ThresholdPercent != 5 {
		t.Errorf("got %+v", c)
	}
	f := c.Findings[2]
	if f.Band != compare.Bandwidth || f.Verdict != compare.Regression {
		t.Errorf("got %+v, want a regression in the bandwidth band", f)
	}
	if f.Interval[0] > 20 || f.Interval[1] < 20 {
		t.Errorf("the interval %v does not include 20%%", *f.Interval)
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
	s := file.Suite
	if s.Tests != 7 || len(s.Cases) != 7 || s.Failures != 2 || s.Errors != 1 {
		t.Fatalf("got %+v", s)
	}
	if message := s.Cases[0].Error.Message; !strings.HasPrefix(message, "<b>&|") {
		t.Errorf("the first error is %q, want it to start with the launch's name", message)
	}
}
