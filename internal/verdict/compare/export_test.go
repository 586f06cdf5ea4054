package compare

// The tests of the output formats use these helpers. They are in package compare_test, because
// the formats import this package.
var (
	Steady      = steady
	Edited      = edited
	Slower      = slower
	MustCompare = mustCompare
)
