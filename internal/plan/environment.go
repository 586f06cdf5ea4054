package plan

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"ncclbench/internal/collective"
	"ncclbench/internal/plan/group"
)

// Environment is the part of a plan that nccl-tests' variables can set. A flag overrides its variable.
type Environment struct {
	Traffic *collective.Traffic `json:"-"`
	// Amounts names the traffic, so that ranks can compare it without sending it.
	Amounts string      `json:",omitempty"`
	Split   group.Split `json:",omitzero"`
}

// NoVariables is the environment of a command in which nccl-tests' variables have no say.
func NoVariables(string) string { return "" }

func (p *Plan) readEnvironment(r Request, getenv func(string) string) error {
	var errs []error
	number := func(name string, fallback, most float64) float64 {
		if getenv(name) == "" {
			return fallback
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(getenv(name)), 64)
		if err != nil || math.IsNaN(value) || value < 0 || value > most {
			errs = append(errs, fmt.Errorf("%s=%s is not a number from 0 to %g", name, getenv(name), most))
		}
		return value
	}
	const generous = 1e12
	p.Method.MinMeanBusBW = number("NCCL_TESTS_MIN_BW", 0, generous)
	p.Method.RankSummary = number("NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY", 0, generous) != 0
	p.Traffic = &collective.Traffic{Spread: number("NCCL_TESTS_ALLTOALLV_SPREAD", 1, 1)}
	scale := number("NCCL_TESTS_ALLTOALLV_MATRIX_SCALE", 1, generous)
	if err := errors.Join(append(errs, p.chooseSplit(r.Split, getenv))...); err != nil {
		return err
	}
	if r.Counts+r.Skew+r.Matrix == "" && slices.Contains(p.Collectives, collective.AllToAllV) {
		r.Matrix = getenv("NCCL_TESTS_ALLTOALLV_MATRIX_FILE")
	}
	err := p.chooseTraffic(r, scale)
	p.Amounts = p.Traffic.Label(collective.AllToAllV)
	return err
}

func (p *Plan) chooseSplit(flag string, getenv func(string) string) (err error) {
	source, text := "--split", flag
	switch mask := getenv("NCCL_TESTS_SPLIT_MASK"); {
	case flag != "":
	case mask != "":
		source, text = "NCCL_TESTS_SPLIT_MASK", "AND 0x"+strings.TrimPrefix(strings.ToLower(strings.TrimSpace(mask)), "0x")
	case getenv("NCCL_TESTS_SPLIT") != "":
		source, text = "NCCL_TESTS_SPLIT", getenv("NCCL_TESTS_SPLIT")
	default:
		return nil
	}
	if p.Split, err = group.ParseSplit(text); err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	p.Split.ByProcess, p.Method.Split = flag == "", p.Split.String()
	return nil
}

func (p *Plan) chooseTraffic(r Request, scale float64) (err error) {
	t := p.Traffic
	switch given := slices.DeleteFunc([]string{r.Counts, r.Skew, r.Matrix}, func(s string) bool { return s == "" }); {
	case len(given) == 0:
		return nil
	case len(given) > 1:
		return errors.New("--counts, --skew and --matrix each set the amounts; give one")
	case r.Matrix != "" && !slices.Contains(p.Collectives, collective.AllToAllV):
		return errors.New("--matrix is for alltoallv; the other uneven collectives take --counts or --skew")
	case !p.any(func(c *collective.Collective) bool { return c.Uneven }):
		return errors.New("--counts and --skew are for alltoallv, gatherv, scatterv and allgatherv")
	case r.Counts != "":
		t.Counts, err = collective.ParseCounts(r.Counts)
		return wrap("--counts", err)
	case r.Skew != "":
		t.Skew, t.SkewArg, err = collective.ParseSkew(r.Skew)
		return wrap("--skew", err)
	}
	file, err := os.Open(r.Matrix)
	if err != nil {
		return wrap("the matrix", err)
	}
	defer file.Close()
	t.Matrix, err = collective.ReadMatrix(file, scale)
	return wrap(r.Matrix, err)
}

func wrap(source string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	return nil
}
