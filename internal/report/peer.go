package report

import (
	"fmt"
	"io"
	"os"

	"ncclbench/internal/nccltests"
	"ncclbench/internal/outfile"
	"ncclbench/internal/result"
)

func newPeerView(w io.Writer) View { return nccltests.NewTextWriter(w) }

// PeerJSONFile is the view of -J. As nccl-tests does, it leaves a file that
// exists alone, and adds .0, .1 and so on to the name.
func PeerJSONFile(path string) View {
	return AtEnd(func(run *result.Run) error {
		free := path
		for n := 0; !outfile.IsStream(free); n++ {
			if _, err := os.Lstat(free); err != nil {
				break
			}
			free = fmt.Sprint(path, ".", n)
		}
		if free != path {
			fmt.Fprintf(os.Stderr, "note: %s exists, so -J writes %s\n", path, free)
		}
		return outfile.Write(free, func(w io.Writer) error { return nccltests.WriteJSON(w, run) })
	})
}
