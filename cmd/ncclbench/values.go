package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ncclbench/internal/base/units"
)

// value is a flag that checks its text as it is set.
type value struct {
	kind, text string
	set        func(string) error
}

func (v *value) Type() string   { return v.kind }
func (v *value) String() string { return v.text }

func (v *value) Set(text string) error {
	v.text = text
	return v.set(text)
}

// parser reads one kind of value.
type parser[T any] struct {
	kind  string
	parse func(string) (T, error)
}

// into makes a flag's value. What target holds now is the default, which help shows unless it is zero.
func (p parser[T]) into(target *T) pflag.Value {
	v := &value{kind: p.kind, set: func(text string) (err error) {
		*target, err = p.parse(text)
		return err
	}}
	if text := fmt.Sprint(*target); text != fmt.Sprint(*new(T)) {
		v.text = text
	}
	return v
}

// optional makes a value whose target stays nil unless the flag is given.
func (p parser[T]) optional(target **T) pflag.Value {
	return &value{kind: p.kind, set: func(text string) error {
		parsed, err := p.parse(text)
		*target = &parsed
		return err
	}}
}

// whole reads a whole number within bounds, in any base that C's strtol takes.
func whole[T ~int | ~int64](least, most T) parser[T] {
	return parser[T]{"n", func(text string) (T, error) {
		number, err := strconv.ParseInt(text, 0, 64)
		if err != nil || number < int64(least) || number > int64(most) {
			return 0, fmt.Errorf("give a whole number from %d to %d", least, most)
		}
		return T(number), nil
	}}
}

func parseRate(text string) (float64, error) {
	const most = 1_000_000
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(number) || number <= 0 || number > most {
		return 0, fmt.Errorf("give a number above 0 and up to %d", most)
	}
	return number, nil
}

// percentWithin reads a percentage as a fraction.
func percentWithin(least, most float64) parser[float64] {
	return parser[float64]{"percent", func(text string) (float64, error) {
		digits, hasSign := strings.CutSuffix(strings.TrimSpace(text), "%")
		number, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
		switch {
		case err != nil || math.IsNaN(number) || number < least || number > most:
			return 0, fmt.Errorf("give a percentage from %g to %g, as in 5%%", least, most)
		case !hasSign && number > 0 && number < 1:
			return 0, fmt.Errorf("it could be a fraction or a percentage; write %.6g%% or %.6g%%", 100*number, number)
		}
		return number / 100, nil
	}}
}

func parseDuration(text string) (time.Duration, error) {
	const longest = 365 * 24 * time.Hour
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 || duration > longest {
		return 0, fmt.Errorf("give seconds, or a time such as 500ms or 10m, of up to a year")
	}
	return duration, nil
}

var (
	size = parser[int64]{"size", units.ParseBytes}
	// zeroOrOne is a switch as nccl-tests writes it, with its value as a separate word.
	zeroOrOne = parser[bool]{"0|1", func(text string) (bool, error) {
		number, err := whole(0, 1).parse(text)
		return number == 1, err
	}}
	rate     = parser[float64]{"GB/s", parseRate}
	percent  = percentWithin(0.001, 100)
	deadline = parser[time.Duration]{"time", parseDuration}
	period   = parser[time.Duration]{"time", func(text string) (time.Duration, error) {
		duration, err := parseDuration(text)
		if err == nil && duration == 0 {
			return 0, fmt.Errorf("give a time above zero")
		}
		return duration, err
	}}
	seconds = parser[float64]{"time", func(text string) (float64, error) {
		duration, err := period.parse(text)
		return duration.Seconds(), err
	}}
)

func addFormatFlag(cmd *cobra.Command, format *string, formats []string) {
	cmd.Flags().Var(oneOf(formats...).into(format), "format", "what to print: "+strings.Join(formats, ", "))
	completeChoices(cmd, "format", formats)
}

// list reads values that are separated by commas, and adds them to those of an earlier flag.
func (p parser[T]) list(target *[]T) pflag.Value {
	return &value{kind: p.kind + "s", set: func(text string) error {
		for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
			parsed, err := p.parse(strings.TrimSpace(item))
			if err != nil {
				return err
			}
			*target = append(*target, parsed)
		}
		return nil
	}}
}

// oneOf reads one of a few words, in any letter case.
func oneOf(words ...string) parser[string] {
	return parser[string]{"name", func(text string) (string, error) {
		for _, word := range words {
			if strings.EqualFold(word, text) {
				return word, nil
			}
		}
		return "", fmt.Errorf("choose from %s", strings.Join(words, ", "))
	}}
}

func completeChoices(cmd *cobra.Command, flag string, choices []string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}
