package html

import (
	"encoding/xml"
	"fmt"
	"io"
	"math"
	"path"
	"regexp"
	"strings"
	"testing"

	"ncclbench/internal/result"
	"ncclbench/internal/verdict/compare"
)

const markup = `</title><script>"&`

// launchOf returns a launch of so many sizes, on three hosts of which the last is 20% slower.
func launchOf(name string, sizes int, factor float64) result.Launch {
	run := &result.Run{
		Status: result.OK, Backend: result.NCCL, Settings: map[string]string{"NCCL_ALGO": markup},
		Ranks: []result.Rank{{Host: "east"}, {Rank: 1, Host: "west"}, {Rank: 2, Host: markup}},
	}
	for i := range sizes {
		bytes := int64(8) << (i % 30)
		time := factor * (10 + float64(bytes)/1e5)
		printed := math.Round(float64(bytes)/time/10) / 100 // as a text log rounds it
		run.Results = append(run.Results, result.Row{
			Case: result.Case{Series: result.Series{Collective: "reduce", Type: markup, Root: i / 30}, Placement: result.OutOfPlace, Bytes: bytes},
			Time: time, Low: 0.9 * time, High: 1.1 * time, AlgBW: &printed, BusBW: &printed, Check: result.Correct,
			RankTimes: []float32{float32(time), float32(time), float32(1.2 * time)},
		})
	}
	return result.Launch{Source: name + markup, Run: run}
}

func checkPage(t *testing.T, p *Page, counts map[string]int) {
	t.Helper()
	var out strings.Builder
	if err := p.Write(&out); err != nil {
		t.Fatal(err)
	}
	if found := regexp.MustCompile(`<script|src=|href=|url\(|NaN|Inf\b|ZgotmplZ`).FindString(out.String()); found != "" {
		t.Errorf("the page holds %q", found)
	}
	for text, want := range counts {
		if got := strings.Count(out.String(), text); got != want {
			t.Errorf("%q occurs %d times, want %d", text, got, want)
		}
	}
}

func TestReport(t *testing.T) {
	checkPage(t, Report([]result.Launch{launchOf("a", 30, 1), launchOf("b", 30, 2)}), map[string]int{
		"<svg": 2, "<polyline": 4, "<polygon": 4, "<circle": 120, "<td>&#43;20.0%": 2, "<td>NCCL_ALGO": 1,
		"8 B: 800.0 kB/s": 1, // not the 0.00 that was printed
	})
}

func TestReportOfLittle(t *testing.T) {
	dead := launchOf("dead", 0, 1)
	dead.Status, dead.Ranks = result.Timeout, nil
	checkPage(t, Report([]result.Launch{dead}), map[string]int{"<svg": 0, `class="headline bad"`: 1})
	checkPage(t, Report([]result.Launch{launchOf("one size", 1, 1)}), map[string]int{"<svg": 2, "8 B: 10.00 µs": 1})
	if err := WriteFirstChart(io.Discard, []result.Launch{dead}); err == nil {
		t.Error("a chart of nothing is no error")
	}
}

func TestComparison(t *testing.T) {
	for factor, marks := range map[float64]int{1: 0, 1.5: 9} {
		c, err := compare.Launches([]result.Launch{launchOf("a", 30, 1)}, []result.Launch{launchOf("b", 30, factor)}, compare.Options{Threshold: 0.05})
		if err != nil {
			t.Fatal(err)
		}
		checkPage(t, Comparison(c), map[string]int{"<polyline": 6, `class="mark bad"`: marks, c.Headline(): 1})
	}
}

func TestStandaloneChart(t *testing.T) {
	var out strings.Builder
	var svg struct {
		Texts []string `xml:"text"`
	}
	if err := WriteFirstChart(&out, []result.Launch{launchOf("a", 30, 1)}); err != nil {
		t.Fatal(err)
	}
	if err := xml.Unmarshal([]byte(out.String()), &svg); err != nil || svg.Texts[len(svg.Texts)-1] != path.Base(markup) {
		t.Errorf("texts %q, error %v", svg.Texts, err)
	}
}

func TestAxesAreLogarithmic(t *testing.T) {
	d := Chart{Label: rate, Curves: []Curve{{Points: []Point{{1, 1, 1, 1}, {32, 100, 100, 100}, {1024, 1e4, 1e4, 1e4}}}}}.Draw()
	if middle := d.Lines[0].Dots[1]; middle.X != (plotLeft+plotRight)/2 || middle.Y != (plotTop+plotBottom)/2 || d.YTicks[1].Label != "10 GB/s" {
		t.Errorf("the middle point is at %v, under ticks %v", middle, d.YTicks)
	}
}

func BenchmarkReport(b *testing.B) {
	for _, rows := range []int{200, 2000} {
		var launches []result.Launch
		for i := range 10 {
			launches = append(launches, launchOf(fmt.Sprint(i), rows, 1))
		}
		b.Run(fmt.Sprint("10 runs of ", rows), func(b *testing.B) {
			for b.Loop() {
				if err := Report(launches).Write(io.Discard); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
