package measure

import (
	"encoding/binary"
	"encoding/json"
	"math"

	"ncclbench/internal/backend"
	"ncclbench/internal/base/stats"
	"ncclbench/internal/result"
)

// summary is what one rank reports to rank 0 at the end of a task. Thousands of ranks send one at
// once, so the fields that every rank has are packed as binary. Any extras follow as JSON.
type summary struct {
	firstCall, median float32
	// verifiedTimed counts the timed operations that were checked.
	verifiedTimed int
	// verifiedBytes counts all the output that was checked, timed or not.
	verifiedBytes int64
	// extras is nil if the rank has nothing more to report, which is the usual case.
	extras *summaryExtras
}

// summaryExtras is the part of a summary that most ranks do not have.
type summaryExtras struct {
	Wrong          int64          `json:",omitempty"`
	Fault          *result.Fault  `json:",omitempty"`
	FaultStep      int            `json:",omitempty"`
	Choice         *result.Choice `json:",omitempty"`
	IterationTimes []float32      `json:"Each,omitempty"`
	Stalls         []stall        `json:",omitempty"`
	TimedOut       bool           `json:",omitempty"`
	Failure        string         `json:",omitempty"`
}

func (t *trial) summary() summary {
	s := summary{
		firstCall:     t.firstCall,
		verifiedTimed: t.verifiedTimed,
		verifiedBytes: t.verifiedBytes,
	}
	if len(t.samples) > 0 {
		s.median = float32(stats.Median(t.samples))
	}
	extras := summaryExtras{
		Wrong:          t.wrong,
		Fault:          t.fault,
		FaultStep:      t.faultStep,
		IterationTimes: t.iterationTimes,
	}
	if t.active && t.bench.FindsStalls {
		extras.Stalls = t.stalls(s.median)
	}
	if t.call.Rank == 0 {
		extras.Choice = t.choice
	}
	if err := t.lost[t.task.Comm]; err != nil {
		extras.Failure = err.Error()
		extras.TimedOut = backend.IsTimeout(err)
	}
	hasTrouble := extras.Wrong > 0 || len(extras.Stalls) > 0 || extras.Failure != ""
	hasDetails := extras.Choice != nil || extras.IterationTimes != nil
	if hasTrouble || hasDetails {
		s.extras = &extras
	}
	return s
}

func (s summary) appendTo(record []byte) []byte {
	var text []byte
	if s.extras != nil {
		text, _ = json.Marshal(s.extras) // it holds only strings and finite numbers
	}
	record = appendFloat(record, s.firstCall)
	record = appendFloat(record, s.median)
	record = binary.LittleEndian.AppendUint32(record, uint32(s.verifiedTimed))
	record = binary.LittleEndian.AppendUint64(record, uint64(s.verifiedBytes))
	record = binary.LittleEndian.AppendUint32(record, uint32(len(text)))
	return append(record, text...)
}

func readSummary(record []byte) (s summary, rest []byte) {
	const packed = 24 // the bytes before the JSON
	s = summary{
		firstCall:     floatAt(record, 0),
		median:        floatAt(record, 4),
		verifiedTimed: int(binary.LittleEndian.Uint32(record[8:])),
		verifiedBytes: int64(binary.LittleEndian.Uint64(record[12:])),
	}
	end := packed + binary.LittleEndian.Uint32(record[20:])
	if end > packed {
		s.extras = new(summaryExtras)
		if err := json.Unmarshal(record[packed:end], s.extras); err != nil {
			s.extras.Failure = "its record arrived damaged: " + err.Error()
		}
	}
	return s, record[end:]
}

// firstWrongData returns the earliest fault that any of the ranks saw, and the number of wrong
// elements in that check. Later faults may only be consequences of the earliest one, such as
// wrong outputs after a changed input.
func firstWrongData(summaries []summary, ranks []int) (first *result.Fault, elements int64) {
	firstStep := math.MaxInt
	for _, rank := range ranks {
		extras := summaries[rank].extras
		if extras == nil || extras.Fault == nil {
			continue
		}
		switch {
		case extras.FaultStep < firstStep:
			first = extras.Fault
			elements = extras.Wrong
			firstStep = extras.FaultStep
		case extras.FaultStep == firstStep:
			elements += extras.Wrong
			if extras.Fault.Area == result.InInput && first.Area != result.InInput {
				first = extras.Fault
			}
		}
	}
	return first, elements
}
