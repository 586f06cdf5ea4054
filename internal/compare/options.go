package compare

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Options are the user's choices.
type Options struct {
	// Threshold is the smallest slowdown that matters, as a fraction.
	Threshold float64
	// Allow holds values of Allowances.
	Allow []string
}

const (
	allowMethod    = "method"
	allowUnchecked = "unchecked"
	allowAll       = "all"
)

// Allowances lists the values of --allow. "all" stands for every difference, but not for "unchecked".
var Allowances = []string{"ranks", "hosts", "backend", "gpu", "sharing", allowMethod, allowAll, allowUnchecked}

func allows(allowed []string, allowance string) bool {
	return slices.Contains(allowed, allowance) || allowance != allowUnchecked && slices.Contains(allowed, allowAll)
}

// ParseOptions reads the values of --threshold and --allow.
func ParseOptions(threshold string, allow []string) (Options, error) {
	number, hasSign := strings.CutSuffix(strings.TrimSpace(threshold), "%")
	percent, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	switch {
	case err != nil || !(percent >= 0 && percent <= 10000):
		return Options{}, fmt.Errorf("--threshold: %q is not a percentage from 0 to 10000; write it like 5%%", threshold)
	case !hasSign && percent > 0 && percent < 1:
		return Options{}, fmt.Errorf("--threshold: %s could be a fraction or a percentage; write %.6g%% or %.6g%%", threshold, 100*percent, percent)
	}
	options := Options{Threshold: percent / 100}
	for _, word := range allow {
		allowance := strings.ToLower(strings.TrimSpace(word))
		if !slices.Contains(Allowances, allowance) {
			return Options{}, fmt.Errorf("--allow: unknown value %q; choose from %s", word, strings.Join(Allowances, ", "))
		}
		options.Allow = append(options.Allow, allowance)
	}
	return options, nil
}
