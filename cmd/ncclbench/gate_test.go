package main

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestGate runs scripts/gate.sh on launches with fixed times, so that noise changes no verdict.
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
