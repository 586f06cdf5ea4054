package test

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"ncclbench/internal/base/stats"
	"ncclbench/internal/result"
	"ncclbench/internal/verdict/diagnosis"
)

// TestGPUWithoutMPIUnderTorchrun runs three commands in a row in each launch of torchrun, which is
// slow to start.
func TestGPUWithoutMPIUnderTorchrun(t *testing.T) {
	onGPU(t, true)
	const script = `set -e
		cd "$(dirname "$0")"
		exec 2>>errors # torchrun's own report of a failure would bury these
		flags="--share-gpu -T 20 --format json"
		"$1" run all -e 1M -f 100 -n 1 $flags >run.$RANK
		"$1" smoke -e 1M $flags >smoke.$RANK
		"$1" diagnose -e 16M --threshold 60 $flags >diagnose.$RANK ||
			[ $? = 5 -a $WORLD_SIZE = 2 ] # one pair has nothing to be compared with`
	for _, processes := range []int{2, 4} {
		folder := t.TempDir()
		must(t, os.WriteFile(folder+"/commands", []byte(script), 0o644))
		p := torchrun(t, processes, "sh "+folder+"/commands "+binary).run(t)
		errorOutput, _ := os.ReadFile(folder + "/errors")
		t.Logf("%d processes:\n%s", processes, errorOutput)
		p.exits(0)

		for _, command := range []string{"run", "smoke"} {
			run, err := readResult(filepath.Join(folder, command+".0"))
			must(t, err)
			joinedOverTCP(t, run, "torchrun")
			if run.Status != result.OK || len(run.Ranks) != processes || len(run.Results) < 14 {
				p.fail("%s has status %s, %d ranks and %d rows",
					command, run.Status, len(run.Ranks), len(run.Results))
			}
		}
		var report diagnosis.Report
		text, err := os.ReadFile(folder + "/diagnose.0")
		must(t, err)
		must(t, json.Unmarshal(text, &report))
		if len(report.Observations) <= processes {
			p.fail("diagnose has only %d observations", len(report.Observations))
		}
	}
}

func TestGPUWithoutMPIAcrossHosts(t *testing.T) {
	onGPU(t, true)
	l := sharingAcrossHosts(t, 3, "run allreduce alltoall -b 1K -e 256K -f 250 --format json")
	p := withoutMPIRun(t, l).run(t)
	run := p.passes(3, 2)
	joinedOverTCP(t, run, "manual")
	if len(run.Hosts()) != 3 || !slices.Contains(run.Transports, "sockets") {
		p.fail("hosts %v and transports %v", run.Hosts(), run.Transports)
	}
}

// TestGPUWithoutMPITimesAgree uses batches of 20 operations. They are so short that a process that
// left the barrier late would show. The test logs the times, and fails only on a gross difference.
func TestGPUWithoutMPITimesAgree(t *testing.T) {
	onGPU(t, true)
	const sweep = "allreduce -e 1M -f 50 -n 20 -N 15 --format json"
	// These have the times of all cycles of all launches, by size.
	overMPI, overTCP := map[int64][]float64{}, map[int64][]float64{}
	keep := func(times map[int64][]float64, p *process) {
		for _, row := range p.passes(2, 1).Results {
			times[row.Bytes] = append(times[row.Bytes], row.Time)
		}
	}
	for range repeats(2) {
		l := sharing(t, 2, sweep)
		keep(overMPI, l.run(t))
		l.by = nil
		variables, _ := byHand(t, 2)
		keep(overTCP, onlyFirstSpeaks(l.startProcesses(t, 2, variables)...))
	}
	var ratios []float64
	for _, bytes := range slices.Sorted(maps.Keys(overMPI)) {
		mpi, tcp := stats.Median(overMPI[bytes]), stats.Median(overTCP[bytes])
		ratios = append(ratios, tcp/mpi)
		t.Logf("%d B: %.2f µs under mpirun, %.2f µs without MPI", bytes, mpi, tcp)
	}
	if median := stats.Median(ratios); median < 0.8 || median > 1.25 {
		t.Errorf("the times without MPI are %.2f times those under mpirun", ratios)
	}
}
