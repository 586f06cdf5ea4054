package nccltests

import "strings"

// keepSetting records a variable if it affects speed. The peer saves its whole
// environment, secrets included.
func (d *draft) keepSetting(name, value string) {
	if !strings.HasPrefix(name, "NCCL_") {
		return
	}
	if d.Settings == nil {
		d.Settings = map[string]string{}
	}
	d.Settings[name] = value
}
