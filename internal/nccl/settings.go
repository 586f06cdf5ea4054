package nccl

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"ncclbench/internal/native"
)

// ApplyConfigFiles copies the settings in NCCL's configuration files into the
// environment, where they yield to what is set already. NCCL does the same at
// its first call; doing it earlier lets ncclbench record them, and keeps its
// own defaults from overriding them.
func ApplyConfigFiles() {
	own := cmp.Or(os.Getenv("NCCL_CONF_FILE"), filepath.Join(os.Getenv("HOME"), ".nccl.conf"))
	for _, path := range []string{own, "/etc/nccl.conf"} {
		text, _ := os.ReadFile(path) // NCCL, too, passes over a file that it cannot read
		for line := range strings.Lines(string(text)) {
			name, value, found := strings.Cut(strings.TrimRight(line, "\r\n"), "=")
			if found && !strings.HasPrefix(name, "#") {
				native.SetDefault(name, value)
			}
		}
	}
}
