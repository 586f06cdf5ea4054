package result

import (
	"fmt"

	"ncclbench/internal/base/units"
)

// Check is the verdict on a row's data.
type Check string

// The verdicts.
const (
	Correct   Check = "ok"
	Wrong     Check = "wrong"
	Unchecked Check = "unchecked"
)

// Verified counts operations whose output, input and surrounding bytes were checked.
type Verified struct {
	// Operations counts each operation once, however many ranks took part.
	Operations int64 `json:"operations"`
	// Timed counts the checked operations that were part of a timed batch.
	Timed int64 `json:"timed_operations"`
	// Bytes is the total size of the checked outputs, over all ranks.
	Bytes int64 `json:"bytes"`
}

// Add adds other counts to these.
func (v *Verified) Add(other Verified) {
	v.Operations += other.Operations
	v.Timed += other.Timed
	v.Bytes += other.Bytes
}

// String returns a phrase such as "76 operations (20 of them timed) with 1 GiB of output".
func (v Verified) String() string {
	return fmt.Sprintf("%s (%d of them timed) with %s of output",
		units.Count(int(v.Operations), "operation"), v.Timed, units.Bytes(v.Bytes))
}

// Area is the part of a rank's memory in which a wrong element lies.
type Area string

// The areas.
const (
	InOutput     Area = ""
	InInput      Area = "input"
	BesideOutput Area = "beside-output"
)

// Fault describes one wrong element.
type Fault struct {
	Rank int    `json:"rank"`
	Host string `json:"host"`
	Area Area   `json:"area,omitempty"`
	// Operation is the position of the operation in its timed batch, counted from 1.
	// BatchOperations is the length of that batch. Both are 0 for an untimed call.
	Operation       int `json:"operation,omitempty"`
	BatchOperations int `json:"batch_operations,omitempty"`
	// Offset is in bytes from the start of the rank's output.
	// If Area is InInput, Offset is from the start of the input.
	Offset   int64  `json:"offset"`
	Element  int64  `json:"element"`
	Expected string `json:"expected"`
	Actual   string `json:"actual"`
}

// String says where the element is, and how it is wrong.
func (f *Fault) String() string {
	text := fmt.Sprintf("rank %d on %s, offset %d (element %d): expected %s, actual %s",
		f.Rank, f.Host, f.Offset, f.Element, f.Expected, f.Actual)
	switch f.Area {
	case InInput:
		text += "; the input was changed"
	case BesideOutput:
		text += "; this was written outside the output"
	}
	if f.Operation > 0 {
		text += fmt.Sprintf("; in operation %d of a timed batch of %d",
			f.Operation, f.BatchOperations)
	}
	return text
}

// DescribeWrongData describes a failed check, so that all messages use the same words for it.
func DescribeWrongData(where Case, elements int64, first *Fault) string {
	return fmt.Sprintf("wrong data in %s: %s; the first is at %s",
		where, units.Count(int(elements), "element"), first)
}
