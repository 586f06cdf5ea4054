// Package nccllog reads NCCL's log while it runs, to learn the transports and algorithms that it chose.
package nccllog

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"

	"ncclbench/internal/native"
)

const (
	levelVariable      = "NCCL_DEBUG"
	subsystemsVariable = "NCCL_DEBUG_SUBSYS"
	fileVariable       = "NCCL_DEBUG_FILE"
	// marker is a line that Read sends through the pipe, to know that all before it were read.
	marker = "\x00ncclbench"
)

// Tap reads NCCL's log through a pipe, and passes on the lines that the user's
// own NCCL_DEBUG settings asked for, to where they asked.
type Tap struct {
	// reset makes NCCL read its log settings again. It is nil if NCCL cannot do that.
	reset  func()
	pipe   *os.File // the writing end, which NCCL opens again by name
	wishes wishes
	// subsystems is what is logged while operations are timed.
	subsystems string

	reading sync.Mutex
	paused  chan struct{}
	facts   Facts
}

// wishes are the user's own settings.
type wishes struct {
	level      string
	subsystems string
}

func (w wishes) verbose() bool { return w.level == "INFO" || w.level == "ABORT" || w.level == "TRACE" }

// wants reports whether the user's settings log a subsystem. A leading ^ lists those that they do not.
func (w wishes) wants(subsystem string) bool {
	list, inverted := strings.CutPrefix(w.subsystems, "^")
	list = "," + list + ","
	return w.verbose() && (strings.Contains(list, ","+subsystem+",") || strings.Contains(list, ",ALL,")) != inverted
}

// shows reports whether a line would have been logged without the tap.
func (w wishes) shows(line string) bool {
	switch {
	case w.verbose():
		return w.wants("TUNING") || !isTuning(line)
	case strings.Contains(line, "NCCL version"):
		return w.level == "WARN" || w.level == "VERSION"
	}
	return w.level == "WARN" && strings.Contains(line, "NCCL WARN")
}

// Start starts listening. It must come before NCCL's first call, since NCCL reads its settings then.
func Start(reset func()) (*Tap, error) {
	t := &Tap{reset: reset, subsystems: "INIT", paused: make(chan struct{}), wishes: wishes{
		level:      strings.ToUpper(os.Getenv(levelVariable)),
		subsystems: strings.ToUpper(cmp.Or(os.Getenv(subsystemsVariable), "INIT,BOOTSTRAP,ENV")),
	}}
	level := "INFO"
	if t.wishes.verbose() {
		// Lines do not name their subsystem, so one that was added could not be taken out again.
		level, t.subsystems = t.wishes.level, t.wishes.subsystems
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	t.pipe = writer
	go t.listen(reader, t.wishes.destination())
	return t, errors.Join(os.Setenv(levelVariable, level), os.Setenv(subsystemsVariable, t.subsystems),
		os.Setenv(fileVariable, fmt.Sprintf("/proc/self/fd/%d", writer.Fd())))
}

// destination opens the user's log file, named as NCCL would. NCCL, too, prints the log if it cannot.
func (w wishes) destination() io.Writer {
	pattern := os.Getenv(fileVariable)
	if pattern == "" || !w.verbose() && w.level != "WARN" {
		return os.Stderr
	}
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(host, ".")
	file, err := os.Create(strings.NewReplacer("%%", "%", "%h", host, "%p", strconv.Itoa(os.Getpid())).Replace(pattern))
	if err != nil {
		return os.Stderr
	}
	return file
}

func (t *Tap) listen(pipe io.Reader, destination io.Writer) {
	for lines := bufio.NewReader(pipe); ; {
		line, err := lines.ReadString('\n')
		switch {
		case err != nil:
			return
		case strings.HasSuffix(line, marker+"\n"):
			t.paused <- struct{}{}
			<-t.paused
		default:
			t.facts.learn(line)
			if t.wishes.shows(line) {
				_, _ = io.WriteString(destination, line) // a log that cannot be written must not stop NCCL
			}
		}
	}
}

// Read calls use with the facts from everything logged so far, all of which has been passed on.
func (t *Tap) Read(use func(*Facts)) {
	t.reading.Lock()
	defer t.reading.Unlock()
	_, _ = t.pipe.WriteString(marker + "\n") // the reading end never closes
	<-t.paused
	use(&t.facts)
	t.paused <- struct{}{}
}

// LogTuning turns on or off NCCL's line for each operation, which costs several
// microseconds and so must be off while timing. No rank may be inside NCCL.
// With a library that cannot switch, choices stay unknown.
func (t *Tap) LogTuning(on bool) {
	if t.wishes.wants("TUNING") || t.reset == nil {
		return
	}
	subsystems := t.subsystems
	if on && strings.HasPrefix(subsystems, "^") {
		subsystems = "TUNING"
	} else if on {
		subsystems += ",TUNING"
	}
	native.SetenvC(subsystemsVariable, subsystems)
	t.reset()
}
