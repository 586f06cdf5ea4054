package watchdog

import (
	"errors"
	"sync"
	"syscall"
	"time"
)

const (
	// blockSize is how many processes one relay calls. The first process of each block is its relay.
	// Linux remembers the addresses of only 1,024 neighbours by default, so no process may call every host.
	blockSize = 64
	// callsAtOnce keeps a roll call within the limit on open files.
	callsAtOnce = 256
)

// answer is what came of a call to one process.
type answer struct {
	// State is nil if the process did not answer.
	State *state `json:",omitempty"`
	// Gone is set if its host refused the call, which means that the process has exited.
	Gone bool `json:",omitempty"`
}

func relayOf(process int) int { return process / blockSize * blockSize }

// blockEnd returns the first process after the block of a relay.
func (w *Watchdog) blockEnd(relay int) int { return min(relay+blockSize, len(w.contacts)) }

// askRange calls the processes from first up to end, all at once, and returns their answers in order.
func (w *Watchdog) askRange(first, end int, r request, within time.Duration) []answer {
	answers := make([]answer, end-first)
	var calls sync.WaitGroup
	for process := first; process < end; process++ {
		if process == w.index {
			answers[process-first].State = w.state()
			continue
		}
		w.lines <- struct{}{}
		calls.Go(func() {
			s, err := w.ask(process, r, within)
			<-w.lines
			answers[process-first] = answer{State: s, Gone: errors.Is(err, syscall.ECONNREFUSED)}
		})
	}
	calls.Wait()
	return answers
}

// askAll sends a request to every process, through the relays, and returns their answers in order.
func (w *Watchdog) askAll(r request, within time.Duration) []answer {
	answers := make([]answer, len(w.contacts))
	var blocks sync.WaitGroup
	for relay := 0; relay < len(w.contacts); relay += blockSize {
		blocks.Go(func() { copy(answers[relay:], w.askBlock(relay, r, within)) })
	}
	blocks.Wait()
	return answers
}

// askBlock has a relay call its block. If the relay does not answer, it calls the block itself.
func (w *Watchdog) askBlock(relay int, r request, within time.Duration) []answer {
	end := w.blockEnd(relay)
	if relay != relayOf(w.index) {
		relayed := r
		relayed.RelayWithin = within
		w.lines <- struct{}{}
		s, err := w.ask(relay, relayed, within*3/2)
		<-w.lines
		if err == nil && len(s.Block) == end-relay {
			return s.Block
		}
	}
	return w.askRange(relay, end, r, within)
}

// relay passes a request on to this process's block.
func (w *Watchdog) relay(r request) []answer {
	within := r.RelayWithin
	r.RelayWithin = 0
	first := relayOf(w.index)
	return w.askRange(first, w.blockEnd(first), r, within)
}

// lowestAnswering tries process 0 alone, as it is nearly always the answer, and then a block at a time.
func (w *Watchdog) lowestAnswering() int {
	own := w.index
	for first, end := 0, 1; first < own; first, end = end, end+blockSize {
		for offset, a := range w.askRange(first, min(end, own), request{}, answerWithin) {
			if a.State != nil {
				return first + offset
			}
		}
	}
	return own
}
