package compare

// These let the tests of the formats, which cannot be in this package, use its launches.
var (
	Steady      = steady
	Edited      = edited
	Slower      = slower
	MustCompare = mustCompare
)
