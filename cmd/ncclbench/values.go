package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"ncclbench/internal/base/units"
)

// flagValue is a pflag.Value that checks its text as it is set.
type flagValue struct {
	typeName string
	text     string
	set      func(string) error
}

func (v *flagValue) Type() string   { return v.typeName }
func (v *flagValue) String() string { return v.text }

func (v *flagValue) Set(text string) error {
	v.text = text
	return v.set(text)
}

// parser reads one kind of value. Its methods tie it to a variable, and return a flag's value.
type parser[T any] struct {
	// typeName stands for the value in the help, as "size" does in "--maxbytes size".
	typeName string
	parse    func(string) (T, error)
}

// into stores the flag's value in target. The current value of target is the default, which the
// help shows unless it is zero.
func (p parser[T]) into(target *T) pflag.Value {
	set := func(text string) (err error) {
		*target, err = p.parse(text)
		return err
	}
	value := &flagValue{typeName: p.typeName, set: set}
	var zero T
	if defaultText := fmt.Sprint(*target); defaultText != fmt.Sprint(zero) {
		value.text = defaultText
	}
	return value
}

// optional is like into, but target stays nil unless the flag is given.
func (p parser[T]) optional(target **T) pflag.Value {
	set := func(text string) error {
		parsed, err := p.parse(text)
		*target = &parsed
		return err
	}
	return &flagValue{typeName: p.typeName, set: set}
}

// list appends values that are separated by commas to target. The flag may be given many times.
func (p parser[T]) list(target *[]T) pflag.Value {
	isComma := func(r rune) bool { return r == ',' }
	set := func(text string) error {
		for item := range strings.FieldsFuncSeq(text, isComma) {
			parsed, err := p.parse(strings.TrimSpace(item))
			if err != nil {
				return err
			}
			*target = append(*target, parsed)
		}
		return nil
	}
	return &flagValue{typeName: p.typeName + "s", set: set}
}

var (
	size             = parser[int64]{typeName: "size", parse: units.ParseBytes}
	bandwidth        = parser[float64]{typeName: "GB/s", parse: parseBandwidth}
	ratio            = parser[float64]{typeName: "ratio", parse: parseRatio}
	percent          = percentWithin(0.001, 100)
	durationOrZero   = parser[time.Duration]{typeName: "time", parse: parseDuration}
	positiveDuration = parser[time.Duration]{typeName: "time", parse: parsePositiveDuration}
	positiveSeconds  = parser[float64]{typeName: "time", parse: parsePositiveSeconds}

	// zeroOrOne is an on/off flag as nccl-tests writes it: the value is a separate word, 0 or 1.
	zeroOrOne = parser[bool]{typeName: "0|1", parse: parseZeroOrOne}
)

// wholeNumber reads a whole number within bounds, in any base that C's strtol takes.
func wholeNumber[T ~int | ~int64](least, most T) parser[T] {
	parse := func(text string) (T, error) {
		number, err := strconv.ParseInt(text, 0, 64)
		if err != nil || number < int64(least) || number > int64(most) {
			return 0, fmt.Errorf("give a whole number from %d to %d", least, most)
		}
		return T(number), nil
	}
	return parser[T]{typeName: "n", parse: parse}
}

// percentWithin reads a percentage within bounds, and returns it as a fraction.
func percentWithin(least, most float64) parser[float64] {
	parse := func(text string) (float64, error) {
		digits, hasPercentSign := strings.CutSuffix(strings.TrimSpace(text), "%")
		number, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
		if err != nil || math.IsNaN(number) || number < least || number > most {
			return 0, fmt.Errorf("give a percentage from %g to %g, as in 5%%", least, most)
		}
		if !hasPercentSign && number > 0 && number < 1 {
			return 0, fmt.Errorf("it could be a fraction or a percentage; write %.6g%% or %.6g%%",
				100*number, number)
		}
		return number / 100, nil
	}
	return parser[float64]{typeName: "percent", parse: parse}
}

// oneOf reads one of a few words, in any letter case.
func oneOf(words ...string) parser[string] {
	parse := func(text string) (string, error) {
		for _, word := range words {
			if strings.EqualFold(word, text) {
				return word, nil
			}
		}
		return "", fmt.Errorf("choose from %s", strings.Join(words, ", "))
	}
	return parser[string]{typeName: "name", parse: parse}
}

func parseZeroOrOne(text string) (bool, error) {
	number, err := wholeNumber(0, 1).parse(text)
	return number == 1, err
}

func parseBandwidth(text string) (float64, error) {
	const most = 1_000_000
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(number) || number <= 0 || number > most {
		return 0, fmt.Errorf("give a number above 0 and up to %d", most)
	}
	return number, nil
}

func parseRatio(text string) (float64, error) {
	const most = 1000
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(number) || number < 1 || number > most {
		return 0, fmt.Errorf("give a number from 1 to %d, such as 2 for half the speed", most)
	}
	return number, nil
}

// parseDuration reads a time such as 500ms or 10m. A number with no unit is in seconds.
func parseDuration(text string) (time.Duration, error) {
	const longest = 365 * 24 * time.Hour
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 || duration > longest {
		return 0, errors.New("give seconds, or a time such as 500ms or 10m; the limit is one year")
	}
	return duration, nil
}

func parsePositiveDuration(text string) (time.Duration, error) {
	duration, err := parseDuration(text)
	if err == nil && duration == 0 {
		return 0, errors.New("give a time above zero")
	}
	return duration, err
}

func parsePositiveSeconds(text string) (float64, error) {
	duration, err := parsePositiveDuration(text)
	return duration.Seconds(), err
}
