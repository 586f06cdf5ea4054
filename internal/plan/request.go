// Package plan turns a command line into the cases to measure. It is pure: the
// same request, ranks and abilities give the same cases on every rank.
package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/units"
	"ncclbench/internal/collective"
	"ncclbench/internal/dtype"
	"ncclbench/internal/result"
)

// Defaults.
const (
	DefaultPrecision = 0.02

	defaultMinBytes     = 8
	defaultMaxBytes     = units.GiB
	defaultMaxHostBytes = 64 * units.MiB
	peerBytes           = 32 * units.MiB
	peerStepBytes       = units.MiB
	maxTailIterations   = 100_000
	maxBatchOperations  = 1_000_000_000
	maxGraphOperations  = 100_000
)

// Request is a sweep as the user asked for it. A nil or empty field was not given.
type Request struct {
	Collectives []*collective.Collective
	// Every is set when "all" chose the collectives.
	Every bool
	// AsNCCLTests is set under one of nccl-tests' program names, which brings its defaults and method.
	AsNCCLTests bool
	// BothPlacements is set when the output needs both placements of every collective.
	BothPlacements bool
	Backend        string

	MinBytes, MaxBytes, StepBytes, StepFactor *int64
	Type, Op, Root                            string
	Counts, Skew, Matrix, Split               string
	Average                                   *int
	Duration                                  time.Duration
	// Method holds the flags that need no interpreting.
	Method result.Method
}

// Plan is a checked request, with its defaults filled in.
type Plan struct {
	Collectives    []*collective.Collective
	Every          bool `json:",omitempty"`
	AsNCCLTests    bool `json:",omitempty"`
	BothPlacements bool `json:",omitempty"`
	Types          []dtype.Type
	Ops            []dtype.Op
	Root           int
	Method         result.Method
	// FirmMin and FirmMax mark the bounds that the user chose, which must not shrink to fit.
	FirmMin, FirmMax bool
	Duration         time.Duration `json:",omitempty"`
	Environment
	// FixedSizes, if set, are the sizes, in ascending order, in place of the method's steps.
	FixedSizes []int64 `json:",omitempty"`

	// Notes are for the user.
	Notes []string `json:"-"`
}

// EveryRoot is the root that stands for each rank in turn.
const EveryRoot = -1

// Resolve checks the request. Its errors are all usage errors.
func (r Request) Resolve(getenv func(string) string) (*Plan, error) {
	p := &Plan{
		Collectives: r.Collectives, Every: r.Every, AsNCCLTests: r.AsNCCLTests, BothPlacements: r.BothPlacements,
		Method: r.Method, Duration: r.Duration,
	}
	for _, step := range []func() error{
		func() error { return p.chooseData(r) },
		func() error { return p.readEnvironment(r, getenv) },
		func() error { return p.chooseSizes(r) },
		func() error { return p.chooseMethod(r) },
		func() error { return p.checkCount(1) },
	} {
		if err := step(); err != nil {
			return nil, exit.Usagef("%v", err)
		}
	}
	return p, nil
}

func (p *Plan) any(has func(*collective.Collective) bool) bool {
	return slices.ContainsFunc(p.Collectives, has)
}

// pointless refuses a flag that would have no effect. Scripts around nccl-tests
// pass the same flags to all its programs, so under their names it only says so.
func (p *Plan) pointless(format string, args ...any) error {
	if !p.AsNCCLTests {
		return fmt.Errorf(format, args...)
	}
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
	return nil
}

func (p *Plan) chooseData(r Request) (err error) {
	if p.Types, err = oneOrAll(cmp.Or(r.Type, "float"), dtype.Types, dtype.ParseType); err != nil {
		return fmt.Errorf("-d: %w", err)
	}
	if p.Ops, err = oneOrAll(cmp.Or(r.Op, "sum"), dtype.Ops, dtype.ParseOp); err != nil {
		return fmt.Errorf("-o: %w", err)
	}
	if p.Root = EveryRoot; !strings.EqualFold(r.Root, "all") {
		if p.Root, err = strconv.Atoi(cmp.Or(r.Root, "0")); err != nil || p.Root < EveryRoot {
			return fmt.Errorf("-r: %q is no root; give a rank, or all", r.Root)
		}
	}
	if p.Ops[0] != dtype.Sum && !p.any(func(c *collective.Collective) bool { return c.Reduces }) {
		err = p.pointless("-o %s has no effect: %s reduces nothing", p.Ops[0], p.Collectives[0])
	}
	if p.Root > 0 && !p.any(func(c *collective.Collective) bool { return c.Rooted }) {
		err = errors.Join(err, p.pointless("-r %d has no effect: %s has no root", p.Root, p.Collectives[0]))
	}
	return err
}

func oneOrAll[T any](text string, all []T, parse func(string) (T, error)) ([]T, error) {
	if strings.EqualFold(text, "all") {
		return all, nil
	}
	one, err := parse(text)
	return []T{one}, err
}

func valueOr[T any](given *T, fallback T) T {
	if given != nil {
		return *given
	}
	return fallback
}

func (p *Plan) chooseSizes(r Request) error {
	m := &p.Method
	low, high := int64(defaultMinBytes), defaultMaxBytes
	switch {
	case r.AsNCCLTests:
		low, high = peerBytes, peerBytes
	case r.Backend == result.MPI:
		high = defaultMaxHostBytes
	}
	m.MinBytes = valueOr(r.MinBytes, min(low, valueOr(r.MaxBytes, low)))
	m.MaxBytes = valueOr(r.MaxBytes, max(high, m.MinBytes))
	p.FirmMin, p.FirmMax = r.MinBytes != nil, r.MaxBytes != nil
	if m.MinBytes > m.MaxBytes {
		return fmt.Errorf("-b %s is above -e %s", units.Bytes(m.MinBytes), units.Bytes(m.MaxBytes))
	}
	if p.Traffic.Matrix != nil && len(p.Collectives) == 1 && p.FirmMin && p.FirmMax && m.MinBytes != m.MaxBytes {
		return errors.New("a matrix gives its own amounts, so there is nothing to sweep; leave out -b and -e")
	}

	switch factor := valueOr(r.StepFactor, 0); {
	case factor > 1:
		if m.StepFactor = factor; r.StepBytes != nil {
			return p.pointless("-i has no effect beside -f: sizes grow by a step or by a factor")
		}
	case r.StepBytes != nil && *r.StepBytes == 0:
		return errors.New("-i 0 would never reach -e; give a step of at least one byte")
	case r.StepBytes != nil || r.AsNCCLTests:
		m.StepBytes = valueOr(r.StepBytes, peerStepBytes)
	case r.StepFactor != nil:
		return errors.New("-f 1 would never reach -e; give a factor of 2 or more, or a step with -i")
	default:
		m.StepFactor = 2
	}
	return nil
}

func (p *Plan) chooseMethod(r Request) error {
	m := &p.Method
	m.Statistic, m.Across = result.Median, result.Slowest
	m.CheckEveryBatch = m.CheckEveryBatch || p.Duration > 0
	adapts := m.Precision > 0 || m.MaxSeconds > 0
	if r.AsNCCLTests {
		m.Across = result.MeanRank
		if m.Iterations == 0 && !adapts {
			m.Iterations = result.NCCLTestsIterations
		}
	}
	if r.Average != nil {
		m.Across = result.AcrossByFlag[*r.Average]
	}
	if m.Iterations > 0 {
		m.Statistic = result.Mean
	} else {
		m.Precision = cmp.Or(m.Precision, DefaultPrecision)
	}
	operations := cmp.Or(m.Iterations, result.NCCLTestsIterations) * m.Aggregate
	for _, conflict := range []struct {
		holds bool
		text  string
	}{
		{m.Iterations > 0 && adapts, "-n fixes the count, so --precision and --max-time have nothing to decide; leave one out"},
		{m.GraphLaunches > 0 && m.Tail, "-I cannot time single operations inside a graph; leave out -I or -G"},
		{m.GraphLaunches > 0 && m.Blocking != result.NonBlocking, "-z cannot wait inside a graph; leave out -z or -G"},
		{m.GraphLaunches > 0 && m.NullStream, "CUDA cannot capture the null stream; leave out -y or -G"},
		{m.GraphLaunches > 0 && operations > maxGraphOperations, fmt.Sprintf("a graph holds at most %d operations; lower -n or -m", maxGraphOperations)},
		{operations > maxBatchOperations/max(1, m.GraphLaunches), fmt.Sprintf("a batch holds at most %d operations; lower -n, -m or -G", maxBatchOperations)},
		{m.TailSkip > 0 && !m.Tail, "-K skips iterations of -I; add -I 1"},
		{m.Iterations > 0 && m.TailSkip >= m.Iterations, "-K would skip every iteration; keep it below -n"},
		{m.Tail && max(m.Iterations, m.TailSkip) > maxTailIterations, fmt.Sprintf("-I times at most %d iterations; lower -n or -K", maxTailIterations)},
		{p.Duration > 0 && m.Cycles != 1, "--duration and -N both say when to stop; leave one out"},
		{m.MinBusBW > 0 && m.MaxBytes == 0, "--min-busbw needs a size above zero"},
	} {
		if conflict.holds {
			return errors.New(conflict.text)
		}
	}
	return nil
}
