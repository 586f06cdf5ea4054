package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// onHosts returns a launch on pretend hosts, each of which is a network namespace. env has the
// settings of scripts/hosts.sh.
func onHosts(t *testing.T, hosts int, args string, env ...string) launch {
	script := "../scripts/hosts.sh"
	if os.Getenv("NCCLBENCH_TEST_GPU") != "" {
		script = "hosts.sh" // the bundle has its own copy
	}
	script, err := filepath.Abs(script)
	must(t, err)
	if exec.Command(script, "--possible").Run() != nil {
		t.Skip("cannot make network namespaces")
	}
	return launch{
		program: script,
		args:    fmt.Sprint(hosts, " ", binary, " ", args),
		env:     append(env, "MPIRUN="+openMPI(t).command[0]),
	}
}
