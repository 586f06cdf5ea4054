package text

import (
	"encoding/json"
	"io"

	"ncclbench/internal/base/units"
)

// WriteJSON prints a verdict's document, indented for people to read too.
func WriteJSON(w io.Writer, document any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}

// shownItems bounds each list of a verdict that people read. A pull request's comment has a size limit.
const shownItems = 20

// shortenForPeople cuts a long list of a verdict, and says where to find the rest.
func shortenForPeople(items []string) []string {
	short := units.Shorten(items, shownItems)
	if len(items) > shownItems {
		short[shownItems] += "; --format json has them all"
	}
	return short
}
