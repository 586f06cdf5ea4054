package text

import (
	"io"

	"ncclbench/internal/result"
)

// A multiRunView prints several runs as one document.
// ShowAll makes a new view for each run, unless the view has this marker method.
type multiRunView interface{ joinsRuns() }

// ShowAll prints finished runs one after another, in one of Formats.
func ShowAll(format string, w io.Writer, runs []*result.Run) error {
	var view result.View
	for i, run := range runs {
		if _, reusable := view.(multiRunView); !reusable {
			view = New(format, w)
			if i > 0 {
				// If this write fails, the view's next write fails too and reports the error.
				_, _ = io.WriteString(w, "\n")
			}
		}
		if err := Show(view, run); err != nil {
			return err
		}
	}
	return nil
}
