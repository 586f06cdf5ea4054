package result

import (
	"fmt"
)

// Launch is a run and where it came from.
type Launch struct {
	// Source is the file's path, followed by "#2" and so on if the file holds several runs.
	Source string
	*Run
}

// Runs returns the launches' runs.
func Runs(launches []Launch) []*Run {
	runs := make([]*Run, len(launches))
	for i, launch := range launches {
		runs[i] = launch.Run
	}
	return runs
}

// Ending gives the status, with its reason if there is one.
func (l Launch) Ending() string {
	if l.Reason == "" {
		return string(l.Status)
	}
	return fmt.Sprintf("%s (%s)", l.Status, l.Reason)
}

// Caveats lists what the rows alone do not show: that the launch did not end
// well, and what was noticed in reading a log, such as the row it breaks off in.
func (l Launch) Caveats() []string {
	var caveats []string
	if l.Status != OK {
		caveats = append(caveats, "status "+l.Ending())
	}
	if l.Tool == NCCLTests {
		caveats = append(caveats, l.Notes...)
	}
	return caveats
}
