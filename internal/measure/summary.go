package measure

import (
	"encoding/binary"
	"encoding/json"
	"math"

	"ncclbench/internal/backend"
	"ncclbench/internal/base/stats"
	"ncclbench/internal/result"
)

// summary is one rank's last word on a task. What every rank has is packed, as
// thousands send it at once; the rest follows as JSON, if there is any.
type summary struct {
	firstCall, median float32
	// verifiedTimed counts the timed operations that were checked, and verifiedBytes all checked output.
	verifiedTimed int
	verifiedBytes int64
	rare          *rare
}

type rare struct {
	Wrong     int64          `json:",omitempty"`
	Fault     *result.Fault  `json:",omitempty"`
	FaultStep int            `json:",omitempty"`
	Choice    *result.Choice `json:",omitempty"`
	Each      []float32      `json:",omitempty"`
	Stalls    []stall        `json:",omitempty"`
	TimedOut  bool           `json:",omitempty"`
	Failure   string         `json:",omitempty"`
}

func (t *trial) summary() summary {
	s := summary{firstCall: t.firstCall, verifiedTimed: t.verifiedTimed, verifiedBytes: t.verifiedBytes}
	if len(t.samples) > 0 {
		s.median = float32(stats.Median(t.samples))
	}
	r := rare{Wrong: t.wrong, Fault: t.fault, FaultStep: t.faultStep, Each: t.each}
	if t.active && t.bench.FindsStalls {
		r.Stalls = t.stalls(s.median)
	}
	if t.call.Rank == 0 {
		r.Choice = t.choice
	}
	if err := t.lost[t.task.Comm]; err != nil {
		r.Failure, r.TimedOut = err.Error(), backend.IsTimeout(err)
	}
	if r.Wrong > 0 || r.Choice != nil || r.Each != nil || len(r.Stalls) > 0 || r.Failure != "" {
		s.rare = &r
	}
	return s
}

func (s summary) appendTo(record []byte) []byte {
	var text []byte
	if s.rare != nil {
		text, _ = json.Marshal(s.rare) // it holds only strings and finite numbers
	}
	record = appendFloat(appendFloat(record, s.firstCall), s.median)
	record = binary.LittleEndian.AppendUint32(record, uint32(s.verifiedTimed))
	record = binary.LittleEndian.AppendUint64(record, uint64(s.verifiedBytes))
	return append(binary.LittleEndian.AppendUint32(record, uint32(len(text))), text...)
}

func readSummary(record []byte) (s summary, rest []byte) {
	const packed = 24
	s = summary{
		firstCall:     floatAt(record, 0),
		median:        floatAt(record, 4),
		verifiedTimed: int(binary.LittleEndian.Uint32(record[8:])),
		verifiedBytes: int64(binary.LittleEndian.Uint64(record[12:])),
	}
	end := packed + binary.LittleEndian.Uint32(record[20:])
	if end > packed {
		s.rare = new(rare)
		if err := json.Unmarshal(record[packed:end], s.rare); err != nil {
			s.rare.Failure = "its record arrived damaged: " + err.Error()
		}
	}
	return s, record[end:]
}

// firstWrongData returns the fault that came first among the ranks, and the wrong elements of that check.
// Later faults may only be its consequences, such as wrong outputs after a changed input.
func firstWrongData(summaries []summary, ranks []int) (first *result.Fault, elements int64) {
	firstStep := math.MaxInt
	for _, rank := range ranks {
		r := summaries[rank].rare
		switch {
		case r == nil || r.Fault == nil || r.FaultStep > firstStep:
		case r.FaultStep < firstStep:
			first, elements, firstStep = r.Fault, r.Wrong, r.FaultStep
		default:
			elements += r.Wrong
			if r.Fault.Area == result.InInput && first.Area != result.InInput {
				first = r.Fault
			}
		}
	}
	return first, elements
}
