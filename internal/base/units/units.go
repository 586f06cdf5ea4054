// Package units reads and writes sizes, times, counts and lists the way people do.
package units

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Binary size units.
const (
	KiB int64 = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
)

// MaxBytes is the largest size accepted anywhere, far above any GPU's memory.
const MaxBytes = 64 * TiB

var sizeSyntax = regexp.MustCompile(`(?i)^\s*(\d+\.?\d*(?:e\+?\d+)?|\.\d+)\s*(?:([kmgt])(?:i?b)?|b)?\s*$`)

// ParseBytes reads a size such as 8, 64k, 1.5G, 1GB or 1GiB. Every suffix is a
// power of 1024, as in nccl-tests.
func ParseBytes(text string) (int64, error) {
	match := sizeSyntax.FindStringSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf("%q is not a size; write it like 8, 64K, 1.5M or 1GiB", text)
	}
	value, _ := strconv.ParseFloat(match[1], 64) // an overflow gives +Inf, which the limit catches
	if match[2] != "" {
		value = math.Ldexp(value, 10*(1+strings.Index("kmgt", strings.ToLower(match[2]))))
	} else if value != math.Trunc(value) {
		return 0, fmt.Errorf("%q is not a whole number of bytes; add a unit, as in 1.5M", text)
	}
	if value > float64(MaxBytes) {
		return 0, fmt.Errorf("%q is above the limit of %s", text, Bytes(MaxBytes))
	}
	return int64(value), nil
}

// Bytes writes a size in the largest binary unit that it fills, to four digits.
func Bytes(n int64) string {
	value, unit := float64(n), "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if math.Abs(value) < 1024 {
			break
		}
		value, unit = value/1024, larger
	}
	return strconv.FormatFloat(value, 'g', 4, 64) + " " + unit
}

// Number writes a measurement to about four digits, never with an exponent.
func Number(value float64) string {
	decimals := 2
	switch size := math.Abs(value); {
	case size >= 1000:
		decimals = 0
	case size >= 100:
		decimals = 1
	case size > 0 && size < 0.01:
		decimals = 4
	case size > 0 && size < 1:
		decimals = 3
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}

// Micros writes a time given in microseconds, in the unit that suits it.
func Micros(us float64) string {
	switch {
	case us >= 1e6:
		return Number(us/1e6) + " s"
	case us >= 1e3:
		return Number(us/1e3) + " ms"
	}
	return Number(us) + " µs"
}

// Count writes n with a noun that takes an s in the plural: "1 rank", "8 ranks".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Shorten keeps at most limit items, and adds one that counts the rest.
// That keeps a message short in a job of any size.
func Shorten(items []string, limit int) []string {
	return AndMore(items[:min(len(items), limit)], len(items))
}

// AndMore is Shorten for a caller that has kept only the first items of a total.
func AndMore(first []string, total int) []string {
	if total <= len(first) {
		return first
	}
	return append(slices.Clip(first), fmt.Sprintf("and %d more", total-len(first)))
}

// List joins at most limit items with commas, and counts the rest.
func List(items []string, limit int) string {
	short := Shorten(items, limit)
	if len(items) <= limit {
		return strings.Join(short, ", ")
	}
	return strings.Join(short[:limit], ", ") + " " + short[limit]
}

// Ranks names ascending ranks in runs: "rank 3", "ranks 0-7, 12".
func Ranks(ranks []int) string {
	if len(ranks) == 1 {
		return fmt.Sprintf("rank %d", ranks[0])
	}
	var runs []string
	for first := 0; first < len(ranks); {
		last := first
		for last+1 < len(ranks) && ranks[last+1] == ranks[last]+1 {
			last++
		}
		run := strconv.Itoa(ranks[first])
		if last > first {
			run += "-" + strconv.Itoa(ranks[last])
		}
		runs, first = append(runs, run), last+1
	}
	return "ranks " + List(runs, 8)
}

// Where names ascending ranks with their hosts: "ranks 8-15 on node2".
func Where(ranks []int, hostOf func(rank int) string) string {
	var hosts []string
	seen := map[string]bool{}
	for _, rank := range ranks {
		if host := hostOf(rank); !seen[host] {
			seen[host] = true
			hosts = append(hosts, host)
		}
	}
	return Ranks(ranks) + " on " + List(hosts, 8)
}
