package plan

import (
	"fmt"
	"slices"

	"ncclbench/internal/collective"
	"ncclbench/internal/dtype"
	"ncclbench/internal/result"
)

// Series is a collective with everything chosen but its size and placement.
type Series struct {
	Collective *collective.Collective
	Type       dtype.Type
	Op         dtype.Op
	Root       int
	Traffic    *collective.Traffic
	// Skew is the traffic's label, which is dear to work out.
	Skew string
}

// Name returns the series as results name it.
func (s Series) Name() result.Series {
	name := result.Series{Collective: s.Collective.Name, Type: s.Type.String(), Op: result.NoOp, Root: result.NoRoot, Skew: s.Skew}
	if s.Collective.Reduces {
		name.Op = s.Op.String()
	}
	if s.Collective.Rooted {
		name.Root = s.Root
	}
	return name
}

func (s Series) shape(size int64, ranks int) *collective.Shape {
	return s.Collective.Shape(size, s.Type.Size(), ranks, s.Root, s.Traffic)
}

// Case is one thing to measure.
type Case struct {
	Series
	Size    int64
	InPlace bool
	// after is the size before this one in the sweep, or 0.
	after int64
	// always keeps a size that rounds to zero or to the one before, as nccl-tests does.
	always bool
}

// Shape returns the case on a group of so many ranks, or nil if that group sits it out.
func (c Case) Shape(ranks int) *collective.Shape {
	if c.Collective.Rooted && c.Root >= ranks {
		return nil
	}
	shape := c.shape(c.Size, ranks)
	if !c.always && (shape.Bytes == 0 || c.after > 0 && c.shape(c.after, ranks).Bytes == shape.Bytes) {
		return nil
	}
	return shape
}

// Placement returns the case's placement as results name it.
func (c Case) Placement() result.Placement {
	if c.InPlace {
		return result.InPlace
	}
	return result.OutOfPlace
}

// Checkable reports whether the case has a defined result.
func (c Case) Checkable() bool { return !c.InPlace || !c.Collective.NoInPlace }

// DoesNothing reports whether the case, with this shape, leaves every byte where it is.
func (c Case) DoesNothing(shape *collective.Shape) bool {
	scales := c.Collective.Reduces && (c.Op == dtype.MulSum || c.Op == dtype.Avg && c.Type.IsFloat())
	_, bus := shape.Bandwidth(1)
	return shape.Bytes == 0 || c.InPlace && !scales && (shape.Ranks == 1 || bus == 0)
}

// Cases lists a series at the given sizes, for groups of the given sizes, with each size's placements together.
func (p *Plan) Cases(s Series, sizes []int64, groupSizes []int) []Case {
	if s.Collective == collective.AllToAllV && s.Traffic.Matrix != nil {
		sizes = []int64{p.matrixBytes(groupSizes)}
	}
	var cases []Case
	var after int64
	for _, size := range sizes {
		c := Case{Series: s, Size: size, after: after, always: p.AsNCCLTests}
		after = size
		if !slices.ContainsFunc(groupSizes, func(ranks int) bool { return c.Shape(ranks) != nil }) {
			continue
		}
		cases = append(cases, c)
		if c.InPlace = true; c.Checkable() || p.BothPlacements {
			cases = append(cases, c)
		}
	}
	return cases
}

// matrixBytes returns the buffer that the matrix needs, or 0 if there is none.
func (p *Plan) matrixBytes(groupSizes []int) int64 {
	if p.Traffic.Matrix == nil {
		return 0
	}
	return collective.AllToAllV.Shape(0, 1, slices.Max(groupSizes), 0, p.Traffic).Bytes
}

// MaxCases limits the rows of one cycle, before a split multiplies them.
const MaxCases = 250_000

// checkCount refuses a plan that is too large, before anything of its size is built.
func (p *Plan) checkCount(ranks int) error {
	m := p.Method
	sizes := int64(64)
	if m.StepBytes > 0 {
		sizes = (m.MaxBytes-m.MinBytes)/m.StepBytes + 1
	}
	if sizes <= MaxCases {
		sizes = int64(len(p.Sizes(m.MaxBytes)))
	}
	series := 0
	for _, c := range p.Collectives {
		series += len(p.Types) * len(p.opsOf(c)) * len(p.rootsOf(c, ranks))
	}
	if cases := 2 * float64(sizes) * float64(series); cases > MaxCases {
		return fmt.Errorf("the plan has %.0f cases, above the limit of %d; take larger steps with -f or -i, or fewer types, operations or roots",
			cases, MaxCases)
	}
	return nil
}

func (p *Plan) opsOf(c *collective.Collective) []dtype.Op {
	if c.Reduces {
		return p.Ops
	}
	return []dtype.Op{dtype.Sum}
}

func (p *Plan) rootsOf(c *collective.Collective, ranks int) []int {
	switch {
	case !c.Rooted:
		return []int{0}
	case p.Root != EveryRoot:
		return []int{p.Root}
	}
	roots := make([]int, ranks)
	for root := range roots {
		roots[root] = root
	}
	return roots
}

// Sizes lists the requested sizes, up to limit.
func (p *Plan) Sizes(limit int64) []int64 {
	if p.FixedSizes != nil {
		sizes := slices.Clone(p.FixedSizes)
		for i := range sizes {
			sizes[i] = min(sizes[i], limit)
		}
		return slices.Compact(sizes)
	}
	m := p.Method
	var sizes []int64
	for size := min(m.MinBytes, limit); size <= min(m.MaxBytes, limit); {
		sizes = append(sizes, size)
		switch {
		case m.StepBytes > 0:
			size += m.StepBytes
		case size > m.MaxBytes/m.StepFactor: // the product could overflow
			return sizes
		default:
			size = max(1, size*m.StepFactor)
		}
	}
	return sizes
}
