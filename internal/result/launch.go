package result

import (
	"fmt"
	"regexp"
)

// Launch is a run together with the file that it was read from.
type Launch struct {
	// Source is the file's path, followed by "#2" and so on if the file has several runs.
	Source string
	*Run
}

// runNumber matches the end of the source of a launch that shares its file with others.
var runNumber = regexp.MustCompile(`#\d+$`)

// File returns the path of the file that the launch was read from.
func (l Launch) File() string { return runNumber.ReplaceAllString(l.Source, "") }

// Runs returns the run of each launch.
func Runs(launches []Launch) []*Run {
	runs := make([]*Run, len(launches))
	for i, launch := range launches {
		runs[i] = launch.Run
	}
	return runs
}

// Ending returns the status, with its reason if there is one.
func (l Launch) Ending() string {
	if l.Reason == "" {
		return string(l.Status)
	}
	return fmt.Sprintf("%s (%s)", l.Status, l.Reason)
}

// Caveats lists the problems that the rows do not show. One is a status other than OK.
// The others are notes from reading a log of nccl-tests, such as that the log ends inside a row.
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
