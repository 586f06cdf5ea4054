// Package tuning finds the NCCL settings that beat its defaults.
//
// The search is a pure function of a lab that times settings. It screens many
// with few samples, which favours the lucky, so a gain is only reported once it
// has held on fresh communicators, timed in turn with the default's.
package tuning

import (
	"fmt"
	"strconv"
	"strings"

	"ncclbench/internal/result"
)

// DefaultThreshold is the smallest gain worth a setting.
const DefaultThreshold = 0.05

// Setting is what is forced on NCCL. The zero value is its default.
type Setting struct {
	// Algorithm and Protocol are a pair that NCCL has enabled itself, since to name a protocol
	// bypasses its test of whether LL128 is safe. Protocol is empty where a plugin guards it.
	Algorithm string `json:"algorithm,omitempty"`
	Protocol  string `json:"protocol,omitempty"`
	Channels  int    `json:"channels,omitempty"`
}

func (s Setting) String() string {
	var parts []string
	if s.Algorithm != "" {
		parts = append(parts, strings.TrimSuffix(s.Algorithm+"/"+s.Protocol, "/"))
	}
	if s.Channels > 0 {
		parts = append(parts, fmt.Sprint(s.Channels, " channels"))
	}
	if parts == nil {
		return "default"
	}
	return strings.Join(parts, ", ")
}

// anyChannels returns the setting without its channel count.
func (s Setting) anyChannels() Setting { return Setting{Algorithm: s.Algorithm, Protocol: s.Protocol} }

// Environment returns the setting for one collective as NAME=VALUE lines.
// The values name the collective, since a bare algorithm would break the collectives that lack it.
func (s Setting) Environment(collective string) (lines []string) {
	if s.Algorithm != "" {
		lines = append(lines, "NCCL_ALGO="+collective+":"+s.Algorithm)
	}
	if s.Protocol != "" {
		lines = append(lines, "NCCL_PROTO="+collective+":"+s.Protocol)
	}
	if count := strconv.Itoa(s.Channels); s.Channels > 0 {
		lines = append(lines, "NCCL_MIN_CTAS="+count, "NCCL_MAX_CTAS="+count)
	}
	return lines
}

// Instance is one of the communicators that are made with a setting. Two of them
// differ a little in speed for as long as they live, as two launches do.
type Instance struct {
	Setting Setting
	Number  int
}

// Trial is an instance at a size.
type Trial struct {
	Instance
	Size int64
}

// Reading is how a trial went.
type Reading struct {
	Micros float64
	Choice *result.Choice
	// Fault describes wrong data or an error, either of which rules the setting out.
	Fault string
}

// Lab times trials in turn, and returns a reading for each.
type Lab func([]Trial) []Reading

// Outcome is what was found for one collective.
type Outcome struct {
	Series result.Series `json:"series"`
	// Tried lists every setting, and Rejected why some were ruled out.
	Tried    []Setting `json:"tried"`
	Rejected []string  `json:"rejected,omitempty"`
	Ranges   []Range   `json:"ranges"`
	// Recommendations is empty where the default is already best.
	Recommendations []Recommendation `json:"recommendations"`
}

// Range is a run of sizes with one default and one best setting.
type Range struct {
	From    int64  `json:"from_bytes"`
	To      int64  `json:"to_bytes"`
	Default string `json:"default"`
	// Best is nil where the default is best. GainPercent is the time that it saves, as a geometric mean.
	Best        *Setting `json:"best"`
	GainPercent float64  `json:"gain_percent"`
}

// Recommendation is a setting whose gain has held. NCCL cannot confine it to those sizes.
type Recommendation struct {
	Setting     Setting  `json:"setting"`
	Environment []string `json:"environment"`
	// Sizes has every size of the sweep, with what the setting gains or costs there.
	Sizes []Effect `json:"sizes"`
}

// Effect is a setting against the default at one size.
type Effect struct {
	Bytes   int64   `json:"bytes"`
	Default float64 `json:"default_us"`
	Tuned   float64 `json:"tuned_us"`
	// Confirmed is set where the gain has held.
	Confirmed bool `json:"confirmed"`
}

// GainPercent returns the time saved, which is negative for a cost.
func (e Effect) GainPercent() float64 { return 100 * (1 - e.Tuned/e.Default) }
