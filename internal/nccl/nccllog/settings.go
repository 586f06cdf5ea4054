package nccllog

import (
	"cmp"
	"io"
	"os"
	"strconv"
	"strings"
)

const (
	levelVariable      = "NCCL_DEBUG"
	subsystemsVariable = "NCCL_DEBUG_SUBSYS"
	fileVariable       = "NCCL_DEBUG_FILE"

	// defaultSubsystems is what NCCL logs if NCCL_DEBUG_SUBSYS is not set.
	defaultSubsystems = "INIT,BOOTSTRAP,ENV"
)

// userSettings are the log settings that the user set, before the tap changed them.
type userSettings struct {
	level      string
	subsystems string
}

func readUserSettings() userSettings {
	return userSettings{
		level:      strings.ToUpper(os.Getenv(levelVariable)),
		subsystems: strings.ToUpper(cmp.Or(os.Getenv(subsystemsVariable), defaultSubsystems)),
	}
}

// verbose reports whether the user's level includes NCCL's INFO lines.
func (u userSettings) verbose() bool {
	return u.level == "INFO" || u.level == "ABORT" || u.level == "TRACE"
}

// wants reports whether the user's settings log a subsystem.
// A list that starts with ^ names the subsystems to leave out.
func (u userSettings) wants(subsystem string) bool {
	if !u.verbose() {
		return false
	}
	list, inverted := strings.CutPrefix(u.subsystems, "^")
	list = "," + list + ","
	listed := strings.Contains(list, ","+subsystem+",") || strings.Contains(list, ",ALL,")
	return listed != inverted
}

// shows reports whether a line would have been logged without the tap.
func (u userSettings) shows(line string) bool {
	switch {
	case u.verbose():
		return u.wants("TUNING") || !isTuning(line)
	case strings.Contains(line, "NCCL version"):
		return u.level == "WARN" || u.level == "VERSION"
	}
	return u.level == "WARN" && strings.Contains(line, "NCCL WARN")
}

// destination opens the user's log file, and expands its name as NCCL would.
// If the file cannot be opened, the log is printed instead, as NCCL would print it.
func (u userSettings) destination() io.Writer {
	pattern := os.Getenv(fileVariable)
	levelUsesFile := u.verbose() || u.level == "WARN"
	if pattern == "" || !levelUsesFile {
		return os.Stderr
	}
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(host, ".")
	placeholders := strings.NewReplacer("%%", "%", "%h", host, "%p", strconv.Itoa(os.Getpid()))
	file, err := os.Create(placeholders.Replace(pattern))
	if err != nil {
		return os.Stderr
	}
	return file
}
