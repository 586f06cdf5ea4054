package report

import (
	"encoding/json"
	"io"
)

// WriteJSON prints a verdict's document, indented for people to read too.
func WriteJSON(w io.Writer, document any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}
