package session

import (
	"os"
	"slices"
	"strconv"
	"time"

	"ncclbench/internal/backend/gpu"
	"ncclbench/internal/base/exit"
	"ncclbench/internal/base/outfile"
	"ncclbench/internal/mpi"
	"ncclbench/internal/nccl"
	"ncclbench/internal/result"
)

func isStandardOutput(path string) bool { return path == "-" || path == "/dev/stdout" }

// claimOutputs makes sure that rank 0 can write its files. Only the first call does anything.
func (p *process) claimOutputs() (err error) {
	alreadyClaimed := p.outputsClaimed.Swap(true)
	if alreadyClaimed {
		return nil
	}
	// The record comes first, so that it can tell of a failure to claim the other files.
	if !isStandardOutput(p.Save) {
		p.target, err = p.recorder.Claim(p.Command)
		if err != nil {
			return err
		}
	}
	if slices.ContainsFunc(append(p.Outputs, p.Save), isStandardOutput) {
		return exit.Usagef("a file cannot be written to standard output. " +
			"Name a real file, or use --format to choose what standard output shows")
	}
	for _, path := range p.Outputs {
		if err := outfile.Probe(path); err != nil {
			return exit.Usagef("%v", err)
		}
	}
	return nil
}

// claimEarly saves the first record before the libraries load and the processes connect, because a
// launch may be killed during those steps. The launcher's rank 0 nearly always becomes rank 0.
func (p *process) claimEarly() {
	if p.launcher.Rank == 0 && !isStandardOutput(p.Save) {
		_, _ = p.recorder.Claim(p.Command) // claimOutputs tries again, and reports the error
	}
}

// firstGPUFromEnvironment returns the value of NCCL_TESTS_DEVICE, or nil if it is not set.
func firstGPUFromEnvironment() (*int, error) {
	text := os.Getenv("NCCL_TESTS_DEVICE")
	if text == "" {
		return nil, nil
	}
	index, err := strconv.Atoi(text)
	if err != nil || index < 0 {
		return nil, exit.Usagef("NCCL_TESTS_DEVICE=%s is not a GPU's number", text)
	}
	return &index, nil
}

// load reads the user's settings. For the NCCL backend, it also loads the driver and NCCL.
func (p *process) load() (err error) {
	started := time.Now()
	defer func() { p.loadTime = time.Since(started) }()
	if p.Backend == result.NCCL {
		nccl.ApplyConfigFiles()
	}
	p.settings = result.Settings(os.Environ())
	// This comes after the settings are read, because the variables it sets are not the user's.
	mpi.PrepareEnvironment()
	if p.Backend == result.MPI {
		return nil // connect makes the driver, once MPI has started
	}

	p.firstGPU, err = firstGPUFromEnvironment()
	if err != nil {
		return err
	}
	likelyGPU := p.launcher.LocalRank * p.Threads
	if p.firstGPU != nil {
		likelyGPU = *p.firstGPU
	}
	driver, err := gpu.Load(gpu.Options{
		NCCLLibrary:           p.NCCLLibrary,
		NullStream:            p.NullStream,
		LikelyGPU:             likelyGPU,
		CommandLimitsChannels: p.CommandLimitsChannels,
	})
	if err != nil {
		return err
	}
	p.driver = driver
	return nil
}
