package text

import (
	"encoding/json"
	"io"

	"ncclbench/internal/base/units"
)

// WriteJSON prints a verdict as JSON. It is indented, so that people can read it too.
func WriteJSON(w io.Writer, document any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}

// maxListItems limits each list in a verdict that people read.
// One reason is that a comment on a pull request has a size limit.
const maxListItems = 20

// shortenList shortens a long list in a verdict, and says where to find the rest.
func shortenList(items []string) []string {
	short := units.Shorten(items, maxListItems)
	if len(items) > maxListItems {
		short[maxListItems] += "; --format json lists them all"
	}
	return short
}
