package nccllog

import "testing"

func TestNVLinkDomains(t *testing.T) {
	var facts Facts
	for _, message := range []string{
		"MNNVL busId 0x801000 fabric UUID 9a4f.1c2b cliqueId 0x7ffe state 3 healthMask 0xaa",
		"MNNVL busId 0x1b000 fabric UUID 0.0 cliqueId 0x0 state 3 healthMask 0x0",
		"MNNVL busId 0x2c000 fabric UUID 9a4f.1c2b cliqueId 0x7ffe state 2 healthMask 0x0",
	} {
		facts.learn("node:10:11 [0] NCCL INFO " + message)
	}
	for pci, want := range map[string]string{
		"0008:01:00.0": "9a4f.1c2b/0x7ffe",
		"0000:1B:00.0": "",
		"0000:2c:00.0": "",
	} {
		if got := facts.NVLinkDomain(pci); got != want {
			t.Errorf("the domain of %s is %q; want %q", pci, got, want)
		}
	}
}
