package test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"ncclbench/internal/verdict/diagnosis"
	"ncclbench/internal/verdict/tuning"
)

// lostValue returns the path of a value in saved that is missing or different in reopened, or "".
// reopened may have more fields.
func lostValue(path string, saved, reopened any) string {
	switch saved := saved.(type) {
	case map[string]any:
		fields, _ := reopened.(map[string]any)
		for name, value := range saved {
			if lost := lostValue(path+"."+name, value, fields[name]); lost != "" {
				return lost
			}
		}
	case []any:
		items, _ := reopened.([]any)
		if len(items) != len(saved) {
			return path
		}
		for i := range saved {
			if lost := lostValue(fmt.Sprintf("%s[%d]", path, i), saved[i], items[i]); lost != "" {
				return lost
			}
		}
	default:
		if saved != reopened {
			return path
		}
	}
	return ""
}

// reopen reads a saved file as today's ncclbench does, and writes it again.
func reopen(t *testing.T, path string, text []byte) []byte {
	verdicts := map[string]any{
		"diagnose.json": new(diagnosis.Report),
		"tune.json":     new(tuning.Report),
	}
	verdict := verdicts[filepath.Base(path)]
	if verdict == nil {
		return []byte(launch{args: "report --format json " + path}.run(t).exits(0).stdout.String())
	}
	must(t, json.Unmarshal(text, verdict))
	again, err := json.Marshal(verdict)
	must(t, err)
	return again
}

func TestReleasedResultsOpenWhole(t *testing.T) {
	paths, _ := filepath.Glob("../../shared/data/released-results/*/*.json")
	if len(paths) == 0 {
		t.Skip("the released results are absent")
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		must(t, err)
		var saved, reopened any
		must(t, json.Unmarshal(text, &saved))
		must(t, json.Unmarshal(reopen(t, path, text), &reopened))
		if lost := lostValue("", saved, reopened); lost != "" {
			t.Errorf("%s has lost %s", path, lost)
		}
	}
}
