package result

import (
	"regexp"
	"strings"
)

var (
	affectsSpeed = regexp.MustCompile(`^(NCCL|UCX|FI|OFI_NCCL|SHARP|HCOLL|MPIR_CVAR|I_MPI_(FABRICS|ADJUST|OFI)|OMPI_MCA_(btl|pml|mtl|coll)|` +
		`CUDA_(VISIBLE_DEVICES|DEVICE|MODULE_LOADING|LAUNCH_BLOCKING|MPS_ACTIVE))(_|$)`)
	// Result files get shared, so what may be a secret stays out, whatever its prefix.
	private = regexp.MustCompile(`(?i)_(KEY|APIKEY|TOKEN|SECRET|PASS|PASSWD|PASSWORD|PSK|AUTH|CREDENTIALS?|HOSTNAME)(_|$)`)
)

// Settings picks, from NAME=VALUE entries, the variables that affect speed.
func Settings(environ []string) map[string]string {
	settings := map[string]string{}
	for _, entry := range environ {
		if name, value, _ := strings.Cut(entry, "="); affectsSpeed.MatchString(name) && !private.MatchString(name) {
			settings[name] = value
		}
	}
	return settings
}
