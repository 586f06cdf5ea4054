package hosthash

import (
	"slices"
	"strings"
	"testing"
)

func TestSeats(t *testing.T) {
	// Each process is written as "name" or "name/bootID". Each seat is {node, local rank}.
	for hosts, want := range map[string][]Seat{
		"a a a b":                    {{0, 0}, {0, 1}, {0, 2}, {1, 0}},
		"a b a b c":                  {{0, 0}, {1, 0}, {0, 1}, {1, 1}, {2, 0}},
		"gpu.east gpu.west gpu.east": {{0, 0}, {1, 0}, {0, 1}},
		"pod/boot1 pod/boot2":        {{0, 0}, {1, 0}},
	} {
		var hashes []Hash
		for host := range strings.FieldsSeq(hosts) {
			name, boot, _ := strings.Cut(host, "/")
			hashes = append(hashes, Of(name, boot))
		}
		if got := Seats(hashes); !slices.Equal(got, want) {
			t.Errorf("%s: %v, want %v", hosts, got, want)
		}
	}
}
