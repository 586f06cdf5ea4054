package units

import "testing"

func TestParseBytes(t *testing.T) {
	for text, want := range map[string]int64{
		"0":     0,
		"8":     8,
		"8B":    8,
		"64k":   64 * KiB,
		"1g":    GiB,
		"1GB":   GiB,
		"1GiB":  GiB,
		"1.5G":  3 * GiB / 2,
		"2 MiB": 2 * MiB,
		"1e3":   1000,
	} {
		if got, err := ParseBytes(text); got != want || err != nil {
			t.Errorf("ParseBytes(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	invalid := []string{"", "G", "-1", "1.5", "1X", "1GG", "1,024", "65T", "1e400", "NaN", "0x10"}
	for _, text := range invalid {
		if got, err := ParseBytes(text); err == nil {
			t.Errorf("ParseBytes(%q) = %d; want an error", text, got)
		}
	}
}

func TestFormatting(t *testing.T) {
	host := func(rank int) string { return []string{"a", "b"}[rank/8] }
	for _, c := range []struct{ got, want string }{
		{Bytes(1023), "1023 B"},
		{Bytes(1536), "1.5 KiB"},
		{Bytes(GiB), "1 GiB"},
		{Number(2e7), "20000000"},
		{Number(0.00123), "0.0012"},
		{Micros(1500), "1.50 ms"},
		{Where([]int{0, 1, 2, 9}, host), "ranks 0-2, 9 on a, b"},
		{List([]string{"x", "y", "z"}, 2), "x, y and 1 more"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
