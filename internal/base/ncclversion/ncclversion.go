// Package ncclversion names the versions of NCCL, and says which of them brought each feature.
// It is apart from the binding, so that plans and log readers can use it without loading NCCL.
package ncclversion

import "fmt"

// Version is NCCL's version code: 22803 is 2.28.3.
type Version int

// The versions that brought what ncclbench uses.
const (
	Oldest            Version = 21700 // a config with channel counts
	WithRegistration  Version = 21900
	WithFP8           Version = 22400
	WithScopedAlgo    Version = 22400 // NCCL_ALGO=allreduce:tree
	WithWindows       Version = 22700
	WithCTAPolicy     Version = 22700
	WithZeroCTAPolicy Version = 22800
	WithSharedGPU     Version = 23000
	WithMaxP2PPeers   Version = 23000
)

func (v Version) String() string {
	if v < 10000 { // before 2.9 the minor version had one digit
		return fmt.Sprintf("%d.%d.%d", v/1000, v%1000/100, v%100)
	}
	return fmt.Sprintf("%d.%d.%d", v/10000, v%10000/100, v%100)
}
