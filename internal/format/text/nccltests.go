package text

import (
	"fmt"
	"io"
	"os"

	"ncclbench/internal/base/console"
	"ncclbench/internal/base/outfile"
	"ncclbench/internal/format/nccltests"
	"ncclbench/internal/result"
)

func newPeerView(w io.Writer) result.View { return nccltests.NewTextWriter(w) }

// NCCLTestsJSONFile is the view of -J. As nccl-tests does, it leaves a file that
// exists alone, and adds .0, .1 and so on to the name.
func NCCLTestsJSONFile(path string) result.View {
	return result.AtEnd(func(run *result.Run) error {
		free := path
		for n := 0; !outfile.IsStream(free); n++ {
			if _, err := os.Lstat(free); err != nil {
				break
			}
			free = fmt.Sprint(path, ".", n)
		}
		if free != path {
			console.Note(fmt.Sprintf("%s exists, so -J writes %s", path, free))
		}
		return outfile.Write(free, func(w io.Writer) error { return nccltests.WriteJSON(w, run) })
	})
}
