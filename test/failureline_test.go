package test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"ncclbench/internal/base/exit"
)

// looksSuccessful judges standard output as CloudAI does, with no exit code. A good run has both
// lines of the footer, and no line that announces a failure.
func looksSuccessful(stdout string) bool {
	hasFooter := regexp.MustCompile(`(?s)# Out of bounds values.*# Avg bus bandwidth`)
	hasFailure := regexp.MustCompile(`Test (NCCL )?failure`)
	return hasFooter.MatchString(stdout) && !hasFailure.MatchString(stdout)
}

// announcesFailure requires one failure line with the given words, which no script can misread.
func (p *process) announcesFailure(words string) {
	p.t.Helper()
	stdout := p.stdout.String()
	lines := regexp.MustCompile(`.*Test \w* ?failure.*`).FindAllString(stdout, -1)
	if looksSuccessful(stdout) || len(lines) != 1 || !strings.Contains(lines[0], words) {
		p.fail("want one line with %q, got %q", words, lines)
	}
	if regexp.MustCompile(`^\s*\d|bandwidth| on |FAILED|out-of-place`).MatchString(lines[0]) {
		p.fail("a script would misread %q", lines[0])
	}
}

func TestStdoutAloneTellsSuccessFromFailure(t *testing.T) {
	const plain, fromNCCL = "Test failure", "Test NCCL failure"
	for name, c := range map[string]struct {
		flags, env string
		code       int
		words      string
	}{
		"a good run":      {env: noEnv},
		"wrong data":      {env: "FAKE_FAULT=corrupt", code: 1, words: plain},
		"a missed mean":   {env: "NCCL_TESTS_MIN_BW=100000", code: 1, words: plain},
		"a missed floor":  {flags: "--min-busbw 100000", env: noEnv, code: 1, words: plain},
		"too few ranks":   {flags: "--expect-ranks 3", env: noEnv, code: 1, words: plain},
		"a refused call":  {env: "FAKE_FAULT=error", code: 3, words: fromNCCL},
		"a late error":    {env: "FAKE_FAULT=lateerror", code: 3, words: fromNCCL},
		"no communicator": {env: "FAKE_FAULT=hiddengpu", code: 3, words: fromNCCL},
		"a hang":          {flags: "-T 2", env: "FAKE_FAULT=hang", code: 4, words: plain},
	} {
		t.Run(name, func(t *testing.T) {
			l := launch{
				by:      openMPI(t),
				ranks:   2,
				program: ncclTestsProgram(t, "all_reduce_perf_mpi"),
				args:    "-b 512 -e 2K -f 4 -n 2 " + c.flags,
			}
			p := onFakes(t, l, c.env, "FAKE_FAULT_GPU=1", noGrace).run(t).exits(c.code)
			if c.code != 0 {
				p.announcesFailure(c.words)
			} else if !looksSuccessful(p.stdout.String()) {
				p.fail("a good run does not look successful")
			}

			log := filepath.Join(t.TempDir(), "stdout.log")
			must(t, os.WriteFile(log, []byte(p.stdout.String()), 0o644))
			// The JSON decodes only if the log is read as a single launch.
			reread := launch{args: "report --format json " + log}.run(t).exits(0).result()
			if reread.ExitCode != exit.Code(c.code) {
				p.fail("the log is read with exit code %d", reread.ExitCode)
			}
		})
	}
}

func TestAFailureAfterTheFooterIsAnnounced(t *testing.T) {
	l := launch{program: ncclTestsProgram(t, "all_reduce_perf"), args: "-g 2 -e 1K -J /dev/full"}
	onFakes(t, l).run(t).exits(3).prints("# Avg bus bandwidth").announcesFailure("Test failure")
}

func TestTheLossOfRankZeroIsAnnounced(t *testing.T) {
	const args = "run allreduce allgather --backend mpi -e 64 -n 5 --format nccl-tests"
	job := startEndlessSweep(t, launch{by: openMPI(t), ranks: 2, args: args}, noCommands)
	job.eventually("the first footer", func() bool { return looksSuccessful(job.stdout.String()) })
	job.signal(0, syscall.SIGKILL)
	job.ends()
	job.announcesFailure("Test failure")
}
