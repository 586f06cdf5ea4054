package mpi

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// TestConstantsMatchTheHeaders has each MPI's own compiler check every constant.
func TestConstantsMatchTheHeaders(t *testing.T) {
	all := slices.Concat(
		[]constant{commWorld, errorsReturn, inPlace, statusIgnore, byteType, uint16Type},
		slices.Collect(maps.Values(datatypes)),
		slices.Collect(maps.Values(operations)))
	launcherVariables := map[string]string{
		"openmpi": "NCCLBENCH_TEST_OPENMPI",
		"mpich":   "NCCLBENCH_TEST_MPICH",
	}
	for family, variable := range launcherVariables {
		t.Run(family, func(t *testing.T) {
			compiler := "mpicc." + family
			if launcher := os.Getenv(variable); launcher != "" {
				compiler = filepath.Join(filepath.Dir(launcher), "mpicc")
			}
			if _, err := exec.LookPath(compiler); err != nil && os.Getenv("CI") == "" {
				t.Skip(err)
			}
			conditions := []string{
				fmt.Sprint("MPI_THREAD_SINGLE == ", Single),
				fmt.Sprint("MPI_THREAD_FUNNELED == ", Funneled),
				"MPI_SUCCESS == 0",
				"sizeof(MPI_Comm) <= sizeof(void *)",
				fmt.Sprint("MPI_MAX_ERROR_STRING <= ", maxString),
				fmt.Sprint("MPI_MAX_LIBRARY_VERSION_STRING <= ", maxString),
			}
			for _, c := range all {
				want := fmt.Sprintf("%#xul", c.mpich)
				if family == "openmpi" && c.symbol != "" {
					want = "&" + c.symbol
				} else if family == "openmpi" {
					want = fmt.Sprint(c.openMPI)
				}
				condition := fmt.Sprintf("(uintptr_t)(%s) == (uintptr_t)%s", c.name, want)
				conditions = append(conditions, condition)
			}
			source := "#include <mpi.h>\n#include <stdint.h>\n#include <stdio.h>\n" +
				"int main(void) {\n"
			for _, condition := range conditions {
				source += fmt.Sprintf("if (!(%s)) puts(%[1]q);\n", condition)
			}
			program := filepath.Join(t.TempDir(), "check")
			compile := exec.Command(compiler, "-x", "c", "-o", program, "-")
			compile.Stdin = strings.NewReader(source + "}\n")
			compile.Env = append(os.Environ(), "OMPI_CC=cc", "MPICH_CC=cc")
			if output, err := compile.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
			if untrue, err := exec.Command(program).Output(); err != nil || len(untrue) > 0 {
				t.Errorf("%v; not true:\n%s", err, untrue)
			}
		})
	}
}

func TestShortVersion(t *testing.T) {
	for text, want := range map[string]string{
		"Open MPI v4.1.4, package: Debian OpenMPI, ident: 4.1.4": "Open MPI 4.1.4",
		"MPICH Version:\t4.0.2\nMPICH Release date:\tThu":        "MPICH 4.0.2",
	} {
		if got := shortVersion(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
