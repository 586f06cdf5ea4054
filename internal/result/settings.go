package result

import (
	"regexp"
	"strings"
)

// affectsSpeed matches the names of the environment variables that can change a measurement.
var affectsSpeed = regexp.MustCompile(`^(` +
	`NCCL|UCX|FI|OFI_NCCL|SHARP|HCOLL|MPIR_CVAR|` +
	`I_MPI_(FABRICS|ADJUST|OFI)|` +
	`OMPI_MCA_(btl|pml|mtl|coll)|` +
	`CUDA_(VISIBLE_DEVICES|DEVICE|MODULE_LOADING|LAUNCH_BLOCKING|MPS_ACTIVE)` +
	`)(_|$)`)

// mayBeSecret matches the names of variables that are never saved, whatever their prefix,
// because people share result files.
var mayBeSecret = regexp.MustCompile(
	`(?i)_(KEY|APIKEY|TOKEN|SECRET|PASS|PASSWD|PASSWORD|PSK|AUTH|CREDENTIALS?|HOSTNAME)(_|$)`)

// Settings returns the variables that affect speed, from a list of NAME=VALUE entries.
// It leaves out variables that may be secret.
func Settings(environ []string) map[string]string {
	settings := map[string]string{}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if affectsSpeed.MatchString(name) && !mayBeSecret.MatchString(name) {
			settings[name] = value
		}
	}
	return settings
}
