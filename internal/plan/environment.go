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

// Environment is the part of a plan that nccl-tests' environment variables can set.
// A flag overrides the variable that has the same purpose.
type Environment struct {
	Traffic *collective.Traffic `json:"-"`
	// TrafficLabel is a short label for Traffic. Ranks compare the labels, so that they need not
	// send the whole Traffic.
	TrafficLabel string      `json:",omitempty"`
	Split        group.Split `json:",omitzero"`
}

// NoVariables is the getenv for a command that ignores nccl-tests' environment variables.
func NoVariables(string) string { return "" }

func (p *Plan) readEnvironment(r Request, getenv func(string) string) error {
	var errs []error
	number := func(name string, fallback, most float64) float64 {
		text := getenv(name)
		if text == "" {
			return fallback
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil || math.IsNaN(value) || value < 0 || value > most {
			errs = append(errs, fmt.Errorf("%s=%s is not a number from 0 to %g", name, text, most))
		}
		return value
	}
	const veryLarge = 1e12 // the bound of a variable that has no natural limit
	p.Method.MinMeanBusBW = number("NCCL_TESTS_MIN_BW", 0, veryLarge)
	p.Method.RankSummary = number("NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY", 0, veryLarge) != 0
	p.Traffic = &collective.Traffic{Spread: number("NCCL_TESTS_ALLTOALLV_SPREAD", 1, 1)}
	matrixScale := number("NCCL_TESTS_ALLTOALLV_MATRIX_SCALE", 1, veryLarge)
	errs = append(errs, p.chooseSplit(r.Split, getenv))
	if err := errors.Join(errs...); err != nil {
		return err
	}

	if r.trafficFlagCount() == 0 && slices.Contains(p.Collectives, collective.AllToAllV) {
		r.Matrix = getenv("NCCL_TESTS_ALLTOALLV_MATRIX_FILE")
	}
	if err := p.chooseTraffic(r, matrixScale); err != nil {
		return err
	}
	p.TrafficLabel = p.Traffic.Label(collective.AllToAllV)
	return nil
}

// chooseSplit takes the rule from --split, or else from one of nccl-tests' two variables.
func (p *Plan) chooseSplit(flag string, getenv func(string) string) error {
	mask := getenv("NCCL_TESTS_SPLIT_MASK")
	var source, rule string
	switch {
	case flag != "":
		source = "--split"
		rule = flag
	case mask != "":
		source = "NCCL_TESTS_SPLIT_MASK"
		hexDigits := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(mask)), "0x")
		rule = "AND 0x" + hexDigits
	case getenv("NCCL_TESTS_SPLIT") != "":
		source = "NCCL_TESTS_SPLIT"
		rule = getenv(source)
	default:
		return nil
	}
	split, err := group.ParseSplit(rule)
	if err != nil {
		return withSource(source, err)
	}
	split.ByProcess = flag == "" // nccl-tests' variables count processes, and --split counts ranks
	p.Split = split
	p.Method.Split = split.String()
	return nil
}

// trafficFlagCount returns how many of --counts, --skew and --matrix were given.
func (r Request) trafficFlagCount() (count int) {
	for _, value := range []string{r.Counts, r.Skew, r.Matrix} {
		if value != "" {
			count++
		}
	}
	return count
}

// chooseTraffic decides how much each rank sends in the uneven collectives.
func (p *Plan) chooseTraffic(r Request, matrixScale float64) (err error) {
	traffic := p.Traffic
	switch {
	case r.trafficFlagCount() == 0:
		return nil
	case r.trafficFlagCount() > 1:
		return errors.New("--counts, --skew and --matrix each set how much the ranks send; " +
			"give only one of them")
	case r.Matrix != "" && !slices.Contains(p.Collectives, collective.AllToAllV):
		return errors.New("--matrix is for alltoallv; " +
			"the other uneven collectives take --counts or --skew")
	case !p.anyUneven():
		return errors.New("--counts and --skew are for alltoallv, gatherv, scatterv and allgatherv")
	case r.Counts != "":
		traffic.Counts, err = collective.ParseCounts(r.Counts)
		return withSource("--counts", err)
	case r.Skew != "":
		traffic.Skew, traffic.SkewArg, err = collective.ParseSkew(r.Skew)
		return withSource("--skew", err)
	}
	file, err := os.Open(r.Matrix)
	if err != nil {
		return withSource("cannot read the matrix", err)
	}
	defer file.Close()
	traffic.Matrix, err = collective.ReadMatrix(file, matrixScale)
	return withSource(r.Matrix, err)
}

// withSource puts the flag, variable or file that caused err in front of it.
// It returns nil for nil.
func withSource(source string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	return nil
}
