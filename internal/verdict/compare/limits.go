package compare

// These are all the constants of the method. docs/regression-gate.md explains each of them.
const (
	// falseAlarmRate is the accepted chance that a whole comparison reports a false regression.
	falseAlarmRate = 0.01
	// missRate is the accepted chance that a band passes although its slowdown is gross.
	missRate = 0.05

	// enoughLaunches is the smallest number of launches that shows the noise between launches.
	// It is also the smallest number in which the others outvote one outlier.
	enoughLaunches = 3

	// grossSlowdown is the slowdown that a pass must rule out in every band.
	grossSlowdown = 0.25
	// clearFactor is how many times larger one figure must be to stand clear of another, where
	// there are too few readings for statistics.
	clearFactor = 2
	// A candidate launch with a row that is slower by longStallFactor does not pass. It is half of
	// ten, so that noise cannot hide a tenfold stall.
	longStallFactor = 5

	// maxStandardErrors limits the margin of a band. It is Student's t for the smallest comparison
	// (two degrees of freedom), with falseAlarmRate shared among the three ranges of sizes.
	maxStandardErrors = 12

	// roundingTolerance keeps rounding errors from deciding a slowdown that is exactly at a limit.
	roundingTolerance = 1e-9
)
