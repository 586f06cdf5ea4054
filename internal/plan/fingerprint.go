package plan

import "encoding/json"

// Fingerprint describes a plan with one field on each line.
// Ranks compare these lines to find where their plans differ.
func Fingerprint(plan any) string {
	text, err := json.MarshalIndent(plan, "", "")
	if err != nil {
		panic(err) // plans contain only plain values
	}
	return string(text)
}
