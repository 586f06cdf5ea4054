package nccltests

import (
	"errors"
	"fmt"

	"ncclbench/internal/base/ncclversion"
	"ncclbench/internal/dtype"
	"ncclbench/internal/result"
)

// Limits on one file. A text log is read as a stream, so its size in bytes is not limited.
const (
	MaxLineBytes = 1 << 20
	MaxRecords   = 1_000_000 // table lines and ranks together
	MaxRuns      = 10_000
)

// ErrNoRun is returned for input in which nothing comes from nccl-tests.
var ErrNoRun = errors.New("it is neither an ncclbench result nor output of nccl-tests")

// readSeries reads a row's type and operation, and spells them as a result file does.
func readSeries(typeName, opName string, root int) (result.Series, error) {
	elementType, err := dtype.ParseType(typeName)
	if err != nil {
		return result.Series{}, fmt.Errorf("%q is not a type", typeName)
	}
	series := result.Series{Type: elementType.String(), Op: result.NoOp, Root: root}
	if opName == "" || opName == result.NoOp {
		return series, nil
	}
	op, err := dtype.ParseOp(opName)
	if err != nil {
		return series, fmt.Errorf("%q is not an operation", opName)
	}
	series.Op = op.String()
	return series, nil
}

// readVersionCode turns NCCL's version number 22803 into "2.28.3".
// Some logs leave the number at 0, which gives "".
func readVersionCode(code int) string {
	if code <= 0 {
		return ""
	}
	return ncclversion.Version(code).String()
}
