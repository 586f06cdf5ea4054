// Package verdict holds what all verdicts share. The packages beneath it are pure functions from
// measurements to a judgement. They measure nothing and print nothing.
package verdict

import (
	"ncclbench/internal/base/exit"
	"ncclbench/internal/result"
)

// Envelope is the part of a saved verdict that says how its launch went.
type Envelope struct {
	Status   result.Status `json:"status"`
	ExitCode exit.Code     `json:"exit_code"`
	// Reason says why the launch did not end well, unless the verdict itself is the reason.
	Reason string `json:"reason,omitempty"`
	// WrongData describes the first wrong data that the launch saw, and Verified counts its checks.
	WrongData string          `json:"wrong_data,omitempty"`
	Verified  result.Verified `json:"verified,omitzero"`
	// About describes the job, or the files that were judged, in a few lines.
	About []string `json:"about"`
}

// EnvelopeOf describes a launch as it stands.
func EnvelopeOf(run *result.Run, about []string) Envelope {
	return Envelope{
		Status:    run.Status,
		ExitCode:  run.ExitCode,
		Reason:    run.Reason,
		WrongData: run.WrongData,
		Verified:  run.Verified,
		About:     about,
	}
}
