package compare

import (
	"math"
	"slices"

	"ncclbench/internal/result"
)

// judgeSizes returns the single sizes that do not pass.
func (c *court) judgeSizes(cells []cell) map[result.Case]Finding {
	flagged, proven := map[result.Case]Finding{}, map[result.Case]bool{}
	disturbance := worstDisturbance(cells)
	for i, one := range cells {
		if one.change() <= c.threshold || !c.matters(cells[i:i+1]) {
			continue
		}
		t := c.try(cells[i : i+1])
		if verdict := c.sizeVerdict(&t, one.Bytes); verdict != Pass {
			flagged[one.Case] = c.finding(verdict, cells[i:i+1], &t)
			proven[one.Case] = t.noiseKnown && c.proves(&t) &&
				c.beyondHiccups(&t, one.Bytes, provingMargin) && t.least() > provingMargin*disturbance
		}
	}
	// One launch proves a size only if a second reading agrees: the other placement, or the next size.
	for i, one := range cells {
		if proven[one.Case] && slices.ContainsFunc(neighbours(cells, i), func(other result.Case) bool { return proven[other] }) {
			finding := flagged[one.Case]
			finding.Verdict = Regression
			flagged[one.Case] = finding
		}
	}
	return flagged
}

func (c *court) sizeVerdict(t *trial, bytes int64) Verdict {
	launches, proven := t.launches[candidateSide], t.noiseKnown && c.proves(t)
	switch {
	case proven && (launches >= enoughLaunches || launches > 1 && c.beyondHiccups(t, bytes, provingMargin)):
		return Regression
	case t.least() >= math.Log1p(loneSlowdown):
		return Inconclusive
	case t.noiseKnown && (proven || t.gross()) && c.beyondHiccups(t, bytes, doubtingMargin):
		return Inconclusive
	}
	return Pass
}

// neighbours returns the cases beside a cell: its other placement, and the sizes before and after it.
func neighbours(cells []cell, i int) []result.Case {
	twin := cells[i].Case
	twin.Placement = result.InPlace
	if cells[i].Placement == result.InPlace {
		twin.Placement = result.OutOfPlace
	}
	near := []result.Case{twin}
	for _, j := range []int{i - 1, i + 1} {
		if j >= 0 && j < len(cells) && sameCurve(cells[i].Case, cells[j].Case) {
			near = append(near, cells[j].Case)
		}
	}
	return near
}
