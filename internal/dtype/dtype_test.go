package dtype

import (
	"math"
	"testing"
)

func TestKnownBits(t *testing.T) {
	for _, c := range []struct {
		t     Type
		value float64
		bits  uint64
	}{
		{Half, 1, 0x3c00},
		{Half, -2, 0xc000},
		{Half, 65504, 0x7bff},
		{Half, 0x1p-24, 1},
		{Bfloat16, 3.140625, 0x4049},
		{F8E4M3, 448, 0x7e},
		{F8E4M3, 0x1p-9, 1},
		{F8E5M2, 57344, 0x7b},
		{Float, 3, 0x40400000},
		{Double, -1, 0xbff0 << 48},
		{Int8, -1, 0xff},
		{Int32, -2, 0xfffffffe},
		{Uint64, 1 << 53, 1 << 53},
	} {
		if got := c.t.Encode(c.value); got != c.bits {
			t.Errorf("%s: %g encodes as %#x, want %#x", c.t, c.value, got, c.bits)
		}
		if got := c.t.Decode(c.bits); got != c.value {
			t.Errorf("%s: %#x decodes as %g, want %g", c.t, c.bits, got, c.value)
		}
	}
}

func TestEncodeRoundsToNearestEven(t *testing.T) {
	if got := Half.Encode(1.0 / 3); got != 0x3555 {
		t.Errorf("half: 1/3 encodes as %#x, want 0x3555", got)
	}
	// 9 is halfway between 8 and 10.
	if got := F8E5M2.Decode(F8E5M2.Encode(9)); got != 8 {
		t.Errorf("f8e5m2: 9 rounds to %g, want 8", got)
	}
}

func TestEveryNarrowValueRoundTrips(t *testing.T) {
	for _, kind := range []Type{Half, Bfloat16, F8E4M3, F8E5M2, Int8, Uint8} {
		for bits := range uint64(1) << kind.bits() {
			value := kind.Decode(bits)
			if math.IsNaN(value) || math.IsInf(value, 0) {
				continue
			}
			if got := kind.Encode(value); got != bits {
				t.Fatalf("%s: %#x is %g, which encodes as %#x", kind, bits, value, got)
			}
		}
	}
}

func TestSpellings(t *testing.T) {
	for text, want := range map[string]Type{
		"FP16":          Half,
		"bf16":          Bfloat16,
		"float32":       Float,
		"float8_e4m3fn": F8E4M3,
		"fp8-e5m2":      F8E5M2,
	} {
		if got, err := ParseType(text); got != want || err != nil {
			t.Errorf("ParseType(%q) = %s, %v", text, got, err)
		}
	}
}
