package result

import (
	"fmt"
	"strings"

	"ncclbench/internal/base/units"
)

// Placement says whether input and output share a buffer.
type Placement string

// The placements.
const (
	OutOfPlace Placement = "out-of-place"
	InPlace    Placement = "in-place"
)

// NoOp is the operation of a collective that does not reduce, and NoRoot the root of one that has none.
const (
	NoOp   = "none"
	NoRoot = -1
)

// UnknownCollective stands in where nothing names a log's collective.
const UnknownCollective = "unknown"

// Series is what the rows of one table share. It can be a map key.
type Series struct {
	Collective string `json:"collective"`
	Type       string `json:"type"`
	Op         string `json:"op"`
	Root       int    `json:"root"`
	// Skew names the traffic of an uneven collective.
	Skew string `json:"skew,omitempty"`
	// Group is the part of a split job that measured the row.
	Group int `json:"group"`
}

// Case is what was measured. It can be a map key.
type Case struct {
	Series
	Placement Placement `json:"placement"`
	Bytes     int64     `json:"bytes"`
}

// String names the series, as in "reduce float sum root 0".
func (s Series) String() string {
	words := []string{s.Collective, s.Type}
	if s.Op != NoOp && s.Op != "" {
		words = append(words, s.Op)
	}
	if s.Root != NoRoot {
		words = append(words, fmt.Sprint("root ", s.Root))
	}
	if s.Skew != "" {
		words = append(words, s.Skew)
	}
	if s.Group != 0 {
		words = append(words, fmt.Sprint("group ", s.Group))
	}
	return strings.Join(words, " ")
}

func (c Case) String() string {
	return fmt.Sprintf("%s, %s %s", c.Series, units.Bytes(c.Bytes), c.Placement)
}
