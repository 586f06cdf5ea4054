package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/ncclversion"
	"ncclbench/internal/base/units"
	"ncclbench/internal/collective"
	"ncclbench/internal/result"
)

// Expand lists the series that groups of the given sizes, in ascending order, can
// run, and those that they cannot. A collective that was named must have one that can.
func (p *Plan) Expand(abilities Abilities, groupSizes []int) (series []Series, skipped []result.Skip, err error) {
	if err := errors.Join(p.checkRanks(groupSizes), p.checkLibrary(abilities)); err != nil {
		return nil, nil, exit.Usagef("%v", err)
	}
	for _, c := range p.Collectives {
		can, cannot := p.expand(c, abilities, groupSizes)
		if len(can) == 0 && !p.Every {
			return nil, nil, exit.Usagef("cannot run %s: %s", cannot[0].Name(), cannot[0].Reason)
		}
		series, skipped = append(series, can...), append(skipped, cannot...)
	}
	if len(series) == 0 {
		return nil, nil, exit.Usagef("nothing can run; for %s, %s", skipped[0].Name(), skipped[0].Reason)
	}
	return series, skipped, nil
}

func (p *Plan) expand(c *collective.Collective, abilities Abilities, groupSizes []int) (can []Series, cannot []result.Skip) {
	sizes, skew := p.Sizes(p.Method.MaxBytes), p.Traffic.Label(c)
	for _, t := range p.Types {
		for _, op := range p.opsOf(c) {
			s := Series{Collective: c, Type: t, Op: op, Traffic: p.Traffic, Skew: skew}
			var reason string
			if len(p.Cases(s, sizes[len(sizes)-1:], groupSizes)) == 0 {
				reason = "every size rounds down to nothing; raise -e"
				if c == collective.AllToAllV && p.Traffic.Matrix != nil {
					reason = "every cell of the matrix rounds down to 0; cells are bytes, in multiples of 16"
				}
			}
			for _, ranks := range groupSizes {
				if lack := abilities.Lacks(c, t, op, ranks); lack != "" {
					reason = lack
				}
			}
			if reason != "" {
				cannot = append(cannot, result.Skip{Collective: c.Name, Type: t.String(), Op: s.Name().Op, Reason: reason})
				continue
			}
			for _, s.Root = range p.rootsOf(c, slices.Max(groupSizes)) {
				can = append(can, s)
			}
		}
	}
	return can, cannot
}

func (p *Plan) checkRanks(groupSizes []int) error {
	if p.Root >= groupSizes[0] && p.any(func(c *collective.Collective) bool { return c.Rooted }) {
		return fmt.Errorf("-r %d is out of range: the ranks are 0 to %d", p.Root, groupSizes[0]-1)
	}
	for _, ranks := range groupSizes {
		if err := p.Traffic.Fits(ranks); err != nil {
			return err
		}
	}
	largest := slices.Max(groupSizes)
	if rows := len(p.Traffic.Matrix); rows > largest && !p.AsNCCLTests {
		return fmt.Errorf("the matrix has %d rows for %s; give one row and one column a rank", rows, units.Count(largest, "rank"))
	}
	if need := p.matrixBytes(groupSizes); p.FirmMax && need > p.Method.MaxBytes {
		return fmt.Errorf("the matrix needs buffers of %d bytes, more than -e; raise -e or leave it out", need)
	}
	return p.checkCount(largest)
}

func (p *Plan) checkLibrary(a Abilities) error {
	m := p.Method
	for _, need := range []struct {
		holds   bool
		flag    string
		version ncclversion.Version
	}{
		{m.Registration == result.Local, "-R 1", ncclversion.WithRegistration},
		{m.Registration == result.Symmetric, "-R 2", ncclversion.WithWindows},
		{m.CTAPolicy != nil, "-x", ncclversion.WithCTAPolicy},
		{valueOr(m.CTAPolicy, 0) > 1, "-x above 1", ncclversion.WithZeroCTAPolicy},
	} {
		if need.holds && a.NCCL < need.version {
			return fmt.Errorf("%s needs NCCL %s or later, not %s", need.flag, need.version, a.NCCL)
		}
	}
	largest := slices.Max(p.Sizes(m.MaxBytes))
	for _, t := range p.Types {
		if largest/t.Size() > a.MaxElements() {
			return fmt.Errorf("%s of %s is more than the %d elements that MPI can count; lower -e", units.Bytes(largest), t, a.MaxElements())
		}
	}
	return nil
}

// Fit returns the sizes to run, and the buffer that they need, given the largest
// buffer that every rank has room for. who names the rank with the least.
func (p *Plan) Fit(room int64, who string, groupSizes []int) (sizes []int64, buffer int64, note string, err error) {
	sizes = p.Sizes(p.Method.MaxBytes)
	matrix := p.matrixBytes(groupSizes)
	if matrix > 0 && len(p.Collectives) == 1 {
		sizes = []int64{matrix}
	}
	if wanted := max(matrix, slices.Max(sizes)); wanted <= room {
		return sizes, wanted, "", nil
	} else if room == 0 || matrix > room || !p.AsNCCLTests && (p.FirmMax || p.FirmMin && p.Method.MinBytes > room) {
		return nil, 0, "", DoesNotFit(wanted, room, who)
	}
	sizes = p.Sizes(room)
	return sizes, max(matrix, slices.Max(sizes)), fmt.Sprintf("sizes stop at %s, to fit the free memory of %s", units.Bytes(slices.Max(sizes)), who), nil
}

// DoesNotFit refuses a size above the room that the rank named by who has.
func DoesNotFit(size, room int64, who string) error {
	return exit.Usagef("%s does not fit in the free memory of %s.\nThe largest size that fits is %dM; lower -e, or free that memory",
		units.Bytes(size), who, room/units.MiB)
}

// Fingerprint describes a plan, one field a line, so that ranks can find where theirs differ.
func Fingerprint(plan any) string {
	text, err := json.MarshalIndent(plan, "", "")
	if err != nil {
		panic(err) // plans hold only plain values
	}
	return string(text)
}
