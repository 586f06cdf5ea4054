package result

// Across says how the times of all ranks are combined into one time.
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

// CombinedTime combines the times of several ranks into one time, as -a asks.
type CombinedTime struct {
	Across Across
	// Time is the combination of the times added so far.
	Time float64

	ranks   int
	hasTime bool
}

// Add adds a time that stands for the given number of ranks.
// Call it in rank order, because FirstRank keeps the first time.
func (c *CombinedTime) Add(time float64, ranks int) {
	c.ranks += ranks
	switch {
	case !c.hasTime:
		c.Time = time
		c.hasTime = true
	case c.Across == FirstRank:
		// Keep the first time.
	case c.Across == Fastest:
		c.Time = min(c.Time, time)
	case c.Across == MeanRank:
		c.Time += (time - c.Time) * float64(ranks) / float64(max(1, c.ranks))
	default:
		c.Time = max(c.Time, time)
	}
}
