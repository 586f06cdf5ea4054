package result

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// Write writes the run as one JSON document. Each rank and each row takes one
// line, which keeps the file small, and its diffs readable, at any scale.
func (r *Run) Write(w io.Writer) error {
	head := struct {
		*Run
		// These hide the run's lists, which follow the other fields.
		Ranks   []Rank `json:"ranks,omitempty"`
		Results []Row  `json:"results,omitempty"`
	}{Run: r}
	text, err := json.MarshalIndent(head, "", "  ")
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w) // it keeps the first error for Flush
	_, _ = out.Write(bytes.TrimSuffix(text, []byte("\n}")))
	err = errors.Join(writeList(out, "ranks", r.Ranks), writeList(out, "results", r.Results))
	_, _ = out.WriteString("\n}\n")
	return errors.Join(err, out.Flush())
}

func writeList[T any](out *bufio.Writer, name string, items []T) error {
	_, _ = fmt.Fprintf(out, ",\n  %q: [", name)
	separator := "\n    "
	for i := range items {
		text, err := json.Marshal(&items[i])
		if err != nil {
			return err
		}
		_, _ = out.WriteString(separator)
		_, _ = out.Write(text)
		separator = ",\n    "
	}
	_, _ = out.WriteString("\n  ]")
	return nil
}
