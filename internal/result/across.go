package result

// Across says how the ranks' times become one.
type Across string

// The ways to combine ranks.
const (
	FirstRank Across = "rank0"
	MeanRank  Across = "mean"
	Fastest   Across = "min"
	Slowest   Across = "max"
)

// AcrossByFlag lists the ways to combine ranks by their value for -a.
var AcrossByFlag = []Across{FirstRank, MeanRank, Fastest, Slowest}

// CombinedTime makes one time of the times of several ranks, as -a asks.
type CombinedTime struct {
	Across Across
	// Time is the result so far.
	Time  float64
	ranks int
	begun bool
}

// Add takes the next time, in the order of the ranks. It may already stand for several ranks.
func (c *CombinedTime) Add(time float64, ranks int) {
	c.ranks += ranks
	switch {
	case !c.begun:
		c.Time, c.begun = time, true
	case c.Across == FirstRank:
	case c.Across == Fastest:
		c.Time = min(c.Time, time)
	case c.Across == MeanRank:
		c.Time += (time - c.Time) * float64(ranks) / float64(max(1, c.ranks))
	default:
		c.Time = max(c.Time, time)
	}
}
