package plan

import (
	"ncclbench/internal/collective"
	"ncclbench/internal/dtype"
)

// EachWay returns the series in which the two ranks of a pair send to each other in turn.
// That gives steadier times than sending both ways at once, and it shows a link that is bad in
// only one direction.
func EachWay(dataType dtype.Type) []Series {
	return []Series{
		{Collective: collective.Broadcast, Type: dataType, Root: 0},
		{Collective: collective.Broadcast, Type: dataType, Root: 1},
	}
}
