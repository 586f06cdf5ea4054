package test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"ncclbench/internal/verdict/tuning"
)

// seenByNCCL returns the values that the fake NCCL printed under a name, one for each communicator.
func seenByNCCL(p *process, name string) (values []string) {
	pattern := regexp.MustCompile(`standard output: .*?` + name + `=(\S+)`)
	for _, match := range pattern.FindAllStringSubmatch(p.stderr.String(), -1) {
		values = append(values, match[1])
	}
	if values == nil {
		p.fail("no communicator was made")
	}
	return values
}

func TestTuneKeepsAPluginsGuard(t *testing.T) {
	// A network plugin sets NCCL_PROTO as a guard, on a fabric where other protocols are unsafe.
	// Here, only rank 1 has such a fabric.
	l := launch{
		by:      openMPI(t),
		ranks:   2,
		args:    "tune allreduce -b 1K -e 2K --format json",
		perRank: rankEnv(noEnv, "FAKE_GUARD=1"),
	}
	p := onFakes(t, l).run(t).exits(0).says("a plugin of NCCL has set NCCL_PROTO=simple")
	seen := seenByNCCL(p, "NCCL_PROTO")
	guarded := slices.DeleteFunc(slices.Clone(seen), func(value string) bool {
		return value != "simple"
	})
	setByTune := slices.ContainsFunc(seen, func(value string) bool {
		return strings.Contains(value, ":")
	})
	if 2*len(guarded) != len(seen) || setByTune {
		p.fail("the communicators saw NCCL_PROTO as %v", seen)
	}
	var report tuning.Report
	p.decode(&report)
	tried := report.Collectives[0].Tried
	if !slices.Contains(tried, tuning.Setting{Algorithm: "Tree"}) {
		p.fail("tried only %v", tried)
	}
	for _, setting := range tried {
		lines := strings.Join(setting.Environment("allreduce"), " ")
		if strings.Contains(lines, "NCCL_PROTO") {
			p.fail("%s would be recommended as %s", setting, lines)
		}
	}
}

func TestTuneFailsOnWrongData(t *testing.T) {
	onFakes(t, launch{args: "tune allreduce -g 2 -b 1K -e 1K"}, "FAKE_FAULT=corrupt").run(t).
		complains(1, "(?m)^ncclbench: wrong data in allreduce")
}

func TestChoicesWithoutTheDeprecatedCall(t *testing.T) {
	explain := launch{args: "allreduce -g 2 -e 8 -n 1 --explain"}
	onFakes(t, explain, "FAKE_WITHOUT=ncclResetDebugInit").run(t).exits(0).prints(`ok +Ring/Simple`)
	onFakes(t, explain, "FAKE_WITHOUT=ncclResetDebugInit,ncclResetDebugInitInternal").run(t).
		exits(0).prints(`ok +unknown`)
}

func TestDiagnoseWaitsForNCCLsFirstStart(t *testing.T) {
	// A later round would give up after a second and a half.
	l := launch{args: "diagnose -g 3 --share-gpu -e 16K -T 6 --threshold 100"}
	onFakes(t, l, "FAKE_GPUS=0", "FAKE_START_MS=2500").run(t).exits(0)
}

func TestSendRecvPromisesTwoPeers(t *testing.T) {
	for args, want := range map[string]string{"sendrecv": "2", "run sendrecv alltoall": "0"} {
		p := onFakes(t, launch{args: args + " -g 2 -b 1K -e 1K -n 1"}).run(t).exits(0)
		if seen := seenByNCCL(p, "maxP2pPeers"); !slices.Equal(seen, []string{want, want}) {
			p.fail("maxP2pPeers was %v, want %s", seen, want)
		}
	}
}

func TestRankThreadsHaveLargeStacks(t *testing.T) {
	script := filepath.Join(t.TempDir(), "unlimited")
	const text = "#!/bin/sh\nulimit -s unlimited || exit 77\nexec \"$@\"\n"
	must(t, os.WriteFile(script, []byte(text), 0o755))
	p := onFakes(t, launch{program: script, args: binary + " allreduce -g 4 -p 1 -e 8 -n 1"}).run(t)
	if p.code == 77 {
		t.Skip("the limit on the stack cannot be lifted")
	}
	for _, bytes := range seenByNCCL(p.exits(0), "stack") {
		if parseNumber(t, bytes) < 8<<20 {
			p.fail("a rank has a stack of %s bytes", bytes)
		}
	}
}

func TestProfilersSeeTheCommunicatorsDestroyed(t *testing.T) {
	profile := filepath.Join(t.TempDir(), "profile")
	l := launch{by: openMPI(t), ranks: 2, args: "allreduce -g 2 -e 8 -n 1 --format json"}
	onFakes(t, l, "FAKE_PROFILER="+profile).run(t).passes(4, 1)
	text, err := os.ReadFile(profile)
	must(t, err)
	got := slices.Sorted(strings.Lines(string(text)))
	if strings.Join(got, "") != "rank 0\nrank 1\nrank 2\nrank 3\n" {
		t.Errorf("the profiler wrote %q", got)
	}
}

func TestKernelsAreCachedOnTheHost(t *testing.T) {
	l := launch{args: "allreduce -e 8 -n 1"}
	onFakes(t, l).run(t).exits(0).says(`keeps its kernels in /tmp/ncclbench-kernels-\d+\n`)
	onFakes(t, l, "CUDA_CACHE_PATH=/mine").run(t).exits(0).says(`keeps its kernels in /mine\n`)
}

func TestMulSumOnFakes(t *testing.T) {
	l := launch{args: "run allreduce reduce -g 3 -o mulsum -b 1K -e 1K --format json"}
	onFakes(t, l).run(t).passes(3, 2)
}

func TestGroupedOperationsWithNoDefinedResultAreNotFailed(t *testing.T) {
	// In a group, the steps of a hypercube run at the same time, so the result is not defined.
	// The untimed call is still checked.
	l := launch{args: "run hypercube allgather -g 4 -m 3 -n 2 -b 1K -e 1K --format json"}
	p := onFakes(t, l).run(t)
	for _, row := range p.passes(4, 2).Results {
		if (row.Verified.Timed == 0) != (row.Collective == "hypercube") {
			p.fail("%s has verified %+v", row.Case, row.Verified)
		}
	}
}
