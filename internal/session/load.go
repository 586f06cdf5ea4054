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
	if p.claimed.Swap(true) {
		return nil
	}
	if slices.ContainsFunc(append(p.Outputs, p.Save), isStandardOutput) {
		return exit.Usagef("a file cannot be written to standard output, where --format chooses what goes; name a real file")
	}
	for _, path := range p.Outputs {
		if err := outfile.Probe(path); err != nil {
			return exit.Usagef("%v", err)
		}
	}
	p.target, err = p.recorder.Claim(p.Command)
	return err
}

func firstGPU() (*int, error) {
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

func (p *process) load() (err error) {
	started := time.Now()
	defer func() { p.loading = time.Since(started) }()
	if p.Backend == result.NCCL {
		nccl.ApplyConfigFiles()
	}
	p.settings = result.Settings(os.Environ())
	mpi.PrepareEnvironment() // these are not the user's settings, so they come after those are read
	if p.Backend == result.MPI {
		return nil // its driver comes with MPI
	}
	if p.firstGPU, err = firstGPU(); err != nil {
		return err
	}
	likely := p.launcher.LocalRank * p.Threads
	if p.firstGPU != nil {
		likely = *p.firstGPU
	}
	driver, err := gpu.Load(gpu.Options{
		NCCLLibrary: p.NCCLLibrary, NullStream: p.NullStream, Likely: likely, OwnChannelLimit: p.OwnChannelLimit,
	})
	if err == nil {
		p.driver = driver
	}
	return err
}
