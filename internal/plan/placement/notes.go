package placement

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Notes lists what does not stop the run, but may explain a poor result.
func (f Fleet) Notes() []string {
	return append(f.differenceNotes(), f.bindingNotes()...)
}

// differenceNotes names the libraries and NCCL settings that are not the same in all processes.
func (f Fleet) differenceNotes() (notes []string) {
	noteIfDiffers := func(what string, valueOf func(Survey) string) {
		values := make([]string, len(f.Surveys))
		for process, survey := range f.Surveys {
			values[process] = valueOf(survey)
		}
		if differences := f.Differences(values); differences != "" {
			notes = append(notes, fmt.Sprintf("%s differs between ranks: %s", what, differences))
		}
	}
	noteIfDiffers("NCCL's version", func(s Survey) string { return s.Libraries.NCCL.Version })
	noteIfDiffers("the driver", func(s Survey) string { return s.Libraries.Driver.Version })
	for _, name := range f.settingsThatShouldMatch() {
		noteIfDiffers(name, func(s Survey) string {
			if value, isSet := s.Settings[name]; isSet {
				return fmt.Sprintf("%q", value)
			}
			return "unset"
		})
	}
	return notes
}

// perRankSettings are the settings that are meant to differ between ranks.
var perRankSettings = []string{"NCCL_HOSTID", "NCCL_DEBUG_FILE", "NCCL_TESTS_DEVICE"}

// settingsThatShouldMatch returns the sorted names of the NCCL settings that any process has,
// apart from perRankSettings.
func (f Fleet) settingsThatShouldMatch() []string {
	names := map[string]bool{}
	for _, survey := range f.Surveys {
		for name := range survey.Settings {
			if strings.HasPrefix(name, "NCCL_") && !slices.Contains(perRankSettings, name) {
				names[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// bindingNotes names the processes that are bound to too few cores.
// Each rank keeps one core busy, and NCCL's network threads need one more.
func (f Fleet) bindingNotes() []string {
	var shortOfCores []int
	for process, survey := range f.Surveys {
		if survey.BoundCores > 0 && survey.BoundCores <= f.Threads {
			shortOfCores = append(shortOfCores, process)
		}
	}
	if shortOfCores == nil {
		return nil
	}
	note := fmt.Sprintf("bound to no more cores than ranks: %s. "+
		"The library's helper threads must share a core with a rank, which can slow it down. "+
		"To remove the binding, use mpirun --bind-to none",
		f.WhereProcesses(shortOfCores...))
	return []string{note}
}
