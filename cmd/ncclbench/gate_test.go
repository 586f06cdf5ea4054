package main

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestGate drives scripts/gate.sh with launches of known times, so that every verdict is certain.
func TestGate(t *testing.T) {
	script, err := filepath.Abs("../../scripts/gate.sh")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:  "testdata/gate",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
		Setup: func(env *testscript.Env) error {
			env.Setenv("GATE", script)
			return nil
		},
	})
}
