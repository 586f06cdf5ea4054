package collective

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestSizesAndBandwidths(t *testing.T) {
	counts := &Traffic{Counts: []float64{15, 6, 0}}
	for _, c := range []struct {
		shape        *Shape
		bytes, count int64
		alg, bus     float64
	}{
		{AllReduce.Shape(1002, 4, 4, 0, nil), 1000, 250, 1, 1.5},
		{AllGather.Shape(700, 2, 3, 0, nil), 672, 112, 0.672, 0.448},
		{ReduceScatter.Shape(32, 4, 4, 0, nil), 0, 0, 0, 0},
		{Hypercube.Shape(128, 4, 4, 0, nil), 128, 8, 0.096, 0.096},
		{AllToAllV.Shape(128, 4, 4, 0, &Traffic{Spread: 1}), 112, 8, 0.112, 0.084},
		{GatherV.Shape(84, 4, 3, 0, counts), 84, 21, 0.084, 0.024},
		{AllGatherV.Shape(84, 4, 3, 0, counts), 84, 21, 0.084, 0.084},
	} {
		shape := c.shape
		if shape.Bytes != c.bytes || shape.Count != c.count {
			t.Errorf("%s: got %d bytes and count %d, want %d and %d",
				shape, shape.Bytes, shape.Count, c.bytes, c.count)
		}
		alg, bus := shape.Bandwidth(1)
		if math.Abs(alg-c.alg)+math.Abs(bus-c.bus) > 1e-12 {
			t.Errorf("%s: got algbw %g and busbw %g, want %g and %g", shape, alg, bus, c.alg, c.bus)
		}
	}
	want := []Block{
		{From: 0, To: 1, Offset: 0, Count: 15},
		{From: 1, To: 1, Offset: 15, Count: 6},
		{From: 2, To: 1, Offset: 21, Count: 0},
	}
	if got := GatherV.Shape(84, 4, 3, 1, counts).Layout(1).Outputs; !slices.Equal(got, want) {
		t.Errorf("the root of gatherv gets %v", got)
	}
}

func TestMatrixAsPeopleSaveIt(t *testing.T) {
	want := Matrix{{0, 32}, {1024, 0}}
	for _, text := range []string{
		"0 40\n1024 0",
		"0\t40\r\n1024\t0\r\n",
		"\ufeff0,40,\n1024, 0,\n,,\n",
		"# bytes\n\n0;40 // to 1\n\"1024\";0\n",
		"0 4e1\r1024.0 0\r",
		"\xff\xfe0\x00 \x004\x000\x00\n\x001\x000\x002\x004\x00 \x000\x00", // UTF-16
	} {
		got, err := ReadMatrix(strings.NewReader(text), 1)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %v and error %v, want %v", text, got, err, want)
		}
	}
}

func TestBadMatrix(t *testing.T) {
	tooWide := strings.Repeat("1 ", MaxMatrixRanks+1)
	for text, cause := range map[string]string{
		"0 1\n\n2\n":       "line 3 has 1 cell, but the first row has 2",
		"0 1\n":            "must be square",
		"a b\n0 1":         `line 1: cell 1: "a"`,
		"":                 "no rows",
		"0;1,5\n2;3":       `"1,5" is not a number`,
		"0,,1":             "cell 2",
		"0;4.096":          "decimal point or a thousands separator",
		"0 1,024\n1,024 0": "cell 1",
		"-1":               "not a number",
		"1e17":             "limit",
		"0\n0\n0":          "line 2",
		tooWide:            "limit",
	} {
		_, err := ReadMatrix(strings.NewReader(text), 1)
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.20q: %v, want %q", text, err, cause)
		}
	}
}

func TestWhatARankSendsToItselfIsNoBusTraffic(t *testing.T) {
	for want, matrix := range map[float64]Matrix{
		0:   {{1000, 0}, {0, 1000}},
		0.1: {{900, 100}, {100, 900}},
		0.5: {{0, 1000}, {1000, 0}}, // the factor of nccl-tests
	} {
		_, bus := AllToAllV.Shape(0, 1, 2, 0, &Traffic{Matrix: matrix}).Bandwidth(1)
		if math.Abs(bus-want) > 1e-9 {
			t.Errorf("%v has a busbw of %g, want %g", matrix, bus, want)
		}
	}
}
