package compare

import (
	"encoding/json"
	"encoding/xml"
	"strings"
	"testing"

	"ncclbench/internal/units"
)

const awkwardName = "<b>&|\x1b[2J"

// written prints a comparison with two regressions and a launch that did not finish.
func written(t *testing.T, format string) string {
	t.Helper()
	candidate := edited(steady(awkwardName, 1), slower(1.2, 16*units.MiB, units.TiB))
	candidate[0].Status = "interrupted"
	var out strings.Builder
	if err := mustCompare(t, steady("base", 5), candidate).Write(&out, format); err != nil {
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
	var c Comparison
	if err := json.Unmarshal([]byte(written(t, "json")), &c); err != nil {
		t.Fatal(err)
	}
	f := c.Findings[2]
	if c.ExitCode != 1 || c.ThresholdPercent != 5 || f.Band != Bandwidth || f.Verdict != Regression || f.Interval[0] > 20 || f.Interval[1] < 20 {
		t.Errorf("got %+v", c)
	}
}

func TestJUnit(t *testing.T) {
	var file struct {
		Suite junitSuite `xml:"testsuite"`
	}
	if err := xml.Unmarshal([]byte(written(t, "junit")), &file); err != nil {
		t.Fatal(err)
	}
	if s := file.Suite; s.Tests != 7 || len(s.Cases) != 7 || s.Failures != 2 || s.Errors != 1 || !strings.HasPrefix(s.Cases[0].Error.Message, "<b>&|") {
		t.Errorf("got %+v", s)
	}
}
