package text

import (
	"io"

	"ncclbench/internal/result"
)

// A joiner is a view whose runs make one document, with one header.
type joiner interface{ joinsRuns() }

// ShowAll prints finished runs one after another, in a format of Formats.
func ShowAll(format string, w io.Writer, runs []*result.Run) error {
	var view result.View
	for i, run := range runs {
		if _, joins := view.(joiner); !joins {
			view = New(format, w)
			if i > 0 {
				_, _ = io.WriteString(w, "\n") // the view meets the same error
			}
		}
		if err := Show(view, run); err != nil {
			return err
		}
	}
	return nil
}
