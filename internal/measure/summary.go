package measure

import (
	"encoding/binary"
	"encoding/json"

	"ncclbench/internal/result"
	"ncclbench/internal/stats"
)

// summary is one rank's last word on a task. What every rank has is packed, as
// thousands send it at once; the rest follows as JSON, if there is any.
type summary struct {
	firstCall, median float32
	rare              *rare
}

type rare struct {
	Wrong   int64          `json:",omitempty"`
	Fault   *result.Fault  `json:",omitempty"`
	Choice  *result.Choice `json:",omitempty"`
	Each    []float32      `json:",omitempty"`
	Failure string         `json:",omitempty"`
}

func (t *trial) summary() summary {
	s := summary{firstCall: t.firstCall}
	if len(t.samples) > 0 {
		s.median = float32(stats.Median(t.samples))
	}
	r := rare{Wrong: t.wrong, Fault: t.fault, Each: t.each}
	if t.call.Rank == 0 {
		r.Choice = t.choice
	}
	if err := t.lost[t.task.Comm]; err != nil {
		r.Failure = err.Error()
	}
	if r.Wrong > 0 || r.Choice != nil || r.Each != nil || r.Failure != "" {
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
	return append(binary.LittleEndian.AppendUint32(record, uint32(len(text))), text...)
}

func readSummary(record []byte) (s summary, rest []byte) {
	const packed = 12
	s = summary{firstCall: floatAt(record, 0), median: floatAt(record, 4)}
	end := packed + binary.LittleEndian.Uint32(record[8:])
	if end > packed {
		s.rare = new(rare)
		if err := json.Unmarshal(record[packed:end], s.rare); err != nil {
			s.rare.Failure = "its record arrived damaged: " + err.Error()
		}
	}
	return s, record[end:]
}
