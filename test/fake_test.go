package test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"ncclbench/internal/result"
	"ncclbench/internal/run/tune"
	"ncclbench/internal/verdict/diagnosis"
	"ncclbench/internal/verdict/tuning"
)

// fakeLibraries builds the fake CUDA driver and NCCL once, and returns their folder.
var fakeLibraries = sync.OnceValues(func() (string, error) {
	folder := filepath.Join(scratch, "fake")
	if err := os.Mkdir(folder, 0o755); err != nil {
		return "", err
	}
	sources, _ := filepath.Glob("testdata/fakegpu/*.c")
	flags := []string{"-O3", "-shared", "-fPIC", "-Wl,-Bsymbolic", "-o", folder + "/libcuda.so.1"}
	if err := command("cc", slices.Concat(flags, sources, []string{"-lm"})...); err != nil {
		return "", err
	}
	return folder, errors.Join(
		os.Symlink("libcuda.so.1", folder+"/libnccl.so.2"),
		os.Symlink("libcuda.so.1", folder+"/libnvidia-ml.so.1"),
	)
})

// onFakes makes a launch use the fake GPUs of testdata/fakegpu. env has the fakes' settings.
func onFakes(t *testing.T, l launch, env ...string) launch {
	if _, err := exec.LookPath("cc"); err != nil {
		skipMissing(t, "a C compiler")
	}
	folder, err := fakeLibraries()
	must(t, err)
	l.env = append([]string{
		"LD_LIBRARY_PATH=" + folder,
		"NCCL_HOME=",
		"NCCLBENCH_NCCL_LIB=",
		"FAKE_DIR=" + t.TempDir(),
		"FAKE_GPUS=0,1,2,3",
	}, env...)
	return l
}

func TestRanksFindTheirGPUs(t *testing.T) {
	const all = "run all -b 100 -e 100K -f 31 -n 1 --format json"
	gpusOf := func(run *result.Run) (ids []string) {
		for _, rank := range run.Ranks {
			ids = append(ids, rank.GPU.PCI[5:7])
		}
		return ids
	}
	for want, l := range map[string]launch{
		"00 01 02 03": {by: openMPI(t), ranks: 2, args: all + " -g 2"},
		"00 01":       {args: all + " -t 2 --mpi-lib /needs/no/mpi"},
		"04 06": {
			by:      openMPI(t),
			ranks:   2,
			args:    all,
			perRank: rankEnv("FAKE_GPUS=4 FAKE_NCCL=21700", "FAKE_GPUS=6 FAKE_NCCL=21700"),
		},
		"07 05": {
			by:      mpich(t),
			ranks:   2,
			args:    all,
			perRank: rankEnv("FAKE_GPUS=7", "FAKE_GPUS=5"),
		},
		"03 03": {
			by:      openMPI(t),
			ranks:   2,
			args:    all + " --share-gpu",
			perRank: rankEnv("FAKE_GPUS=3", "FAKE_GPUS=3"),
		},
	} {
		p := onFakes(t, l, "NCCL_DEBUG=INFO").run(t)
		run := p.passes(len(strings.Fields(want)), 14)
		got := strings.Join(gpusOf(run), " ")
		wantShared := want == "03 03"
		usesP2P := slices.Equal(run.Transports, []string{"P2P"})
		if got != want || run.SharedGPU != wantShared || !usesP2P {
			p.fail("GPUs %s, shared %v, transports %v; want GPUs %s",
				got, run.SharedGPU, run.Transports, want)
		}
		stderr := p.stderr.String()
		hasNCCLLog := strings.Contains(stderr, "NCCL INFO Channel")
		if !hasNCCLLog || !strings.Contains(stderr, "a library wrote this") {
			p.fail("what the libraries printed is not on stderr")
		}
	}
}

func TestMethodsOnFakes(t *testing.T) {
	for _, flags := range []string{
		"-G 2 -m 2",
		"-z 1 -u 3 -C 1 -R 1",
		"-z 3 -I 1 -K 1 -n 4 -p 1 -y 1 -x 1",
		"--split mod2 -a 1 -c 3",
	} {
		l := launch{args: "run allreduce alltoall -g 4 -b 1K -e 2K --format json " + flags}
		onFakes(t, l).run(t).passes(4, 2)
	}
	explain := launch{args: "allreduce -g 2 -e 8 -n 1 --explain -R 2"}
	p := onFakes(t, explain, "NCCL_ALGO=allreduce:Tree").run(t).exits(0).
		prints(`ok +Tree/Simple ×4`, "can exceed that link's line rate").says("did not register")
	if strings.Contains(p.stderr.String(), "NCCL INFO") {
		p.fail("log lines that were not asked for")
	}
	onFakes(t, launch{args: "allreduce -e 16"}).run(t).exits(0).
		prints(`(?m)^ +8 B .* - +- +ok`, "nothing was communicated")
}

func TestRefusalsOnFakes(t *testing.T) {
	twoRanks := func(args string, envByRank ...string) launch {
		envByRank = append(envByRank, noEnv, noEnv)
		return launch{by: openMPI(t), ranks: 2, args: args, perRank: rankEnv(envByRank...)}
	}
	refuses := func(l launch, env string, code int, message string) {
		t.Helper()
		onFakes(t, l, env, noGrace).run(t).complains(code, message)
	}
	refuses(twoRanks("allreduce -g 3"), noEnv,
		3, `more ranks than GPUs: \S+ has 6 ranks and 4 GPUs, `+
			`which leaves none for ranks 4-5.*\n.*--share-gpu`)
	refuses(twoRanks("allreduce"), "NCCL_TESTS_DEVICE=2",
		3, `two ranks on one GPU: ranks 0-1 on \S+ can both use only GPU-0202`)
	refuses(twoRanks("allreduce", noEnv, "FAKE_GPUS="), noEnv,
		3, `rank 1 on \S+: no GPU is usable: .*no CUDA-capable device`)
	refuses(twoRanks("allreduce --expect-nccl 2.32", noEnv, "FAKE_NCCL=22803"), noEnv,
		1, `--expect-nccl 2.32 is not met on rank 1 .*NCCL 2.28.3`)
	refuses(twoRanks("allreduce -e 64M"), noEnv,
		2, `64 MiB does not fit in the free memory of rank 0 .*\nThe largest size that fits is 17M`)
	refuses(launch{args: "smoke --expect-gpus 8"}, noEnv,
		1, "--expect-gpus 8 is not met: the job has 4 GPUs")
	refuses(launch{args: "allreduce -g 5 --share-gpu"}, "FAKE_NCCL=22803",
		3, "NCCL 2.28.3 lets only separate processes share a GPU")
	refuses(launch{args: "allreduce -R 2"}, "FAKE_NCCL=22600",
		2, "-R 2 needs NCCL 2.27.0")
	refuses(launch{args: "allreduce"}, "FAKE_NCCL=2708",
		3, "is NCCL 2.7.8; install 2.17.0 or later")
	refuses(launch{args: "allreduce --nccl-lib /absent/libnccl.so.2"}, noEnv,
		3, "NCCL does not load from /absent")
	refuses(launch{args: "allreduce"}, "FAKE_FAULT=hiddengpu",
		3, `invalid device ordinal'\n.*hidden from this process.*--gpu-bind=none`)
	refuses(launch{args: "tune allreduce"}, noEnv,
		2, "nothing to tune")
	refuses(launch{args: "tune allreduce -g 2"}, "NCCL_PROTO=LL128",
		2, "Unset both")
}

func TestNotesOnFakes(t *testing.T) {
	l := launch{
		by:      openMPI(t),
		ranks:   2,
		args:    "allreduce -b 8M -n 1 --format json",
		perRank: rankEnv("NCCL_BUFFSIZE=1 FAKE_USED_MIB=9000", "FAKE_NCCL=23000"),
	}
	p := onFakes(t, l).run(t).says(
		`NCCL's version differs between ranks: 2.32.3 \(rank 0 on \S+\); 2.30.0 \(rank 1`,
		`NCCL_BUFFSIZE differs between ranks: "1" \(rank 0 on \S+\); unset`,
		`already in use.*rank 0 on \S+ \(8.789 GiB\)`,
		"sizes stop at 16 MiB")
	run := p.passes(2, 1)
	// A test machine may be confined to one core.
	run.Notes = slices.DeleteFunc(run.Notes, func(note string) bool {
		return strings.HasPrefix(note, "bound to")
	})
	if len(run.Notes) != 4 || run.Settings["NCCL_BUFFSIZE"] != "1" {
		p.fail("the result has notes %q and settings %v", run.Notes, run.Settings)
	}
	tooLarge := launch{program: ncclTestsProgram(t, "all_reduce_perf"), args: "-b 64G -n 1"}
	onFakes(t, tooLarge).run(t).exits(0).says("sizes stop at 17 MiB")
}

func TestFaultsOnFakes(t *testing.T) {
	saved := filepath.Join(t.TempDir(), "result.json")
	args := "broadcast -r 1 -b 512 -e 2M -f 4096 -n 1 -T 3 --save " + saved
	sweep := launch{by: openMPI(t), ranks: 3, args: args}
	for _, c := range []struct {
		fault  string
		code   int
		status result.Status
		says   string
	}{
		{
			fault:  "corrupt",
			code:   1,
			status: result.Failed,
			says: `wrong data in broadcast float root 1, 512 B out-of-place: 2 elements; ` +
				`the first is at rank 0 on \S+, offset 100 \(element 25\): ` +
				`expected \S+ \(0x\w+\), actual`,
		},
		{
			fault:  "error",
			code:   3,
			status: result.Failed,
			says: `rank 1 on \S+, while .* 2 MiB out-of-place: ncclBroadcast failed: ` +
				`unhandled system error. NCCL's last error: the fake cable is out`,
		},
		{
			fault:  "lateerror",
			code:   3,
			status: result.Failed,
			says: `rank 1 on \S+, while .* 2 MiB out-of-place: the queued operation failed: ` +
				`remote process .* the fake cable fell out`,
		},
		{
			fault:  "hang",
			code:   4,
			status: result.Timeout,
			says: `timed out: .* broadcast float root 1, 512 B .*: ` +
				`all ranks answer, so the operation itself is stuck`,
		},
	} {
		must(t, os.RemoveAll(saved))
		p := onFakes(t, sweep, "FAKE_FAULT="+c.fault, "FAKE_FAULT_GPU=1").run(t)
		p.complains(c.code, c.says)
		run, err := readResult(saved)
		if err != nil {
			p.fail("cannot read the saved result: %v", err)
		}
		hasRows := len(run.Results) > 0
		wantRows := c.fault != "hang"
		if run.Status != c.status || int(run.ExitCode) != c.code || hasRows != wantRows {
			p.fail("saved %+v", run)
		}
	}
}

func TestDiagnoseCarriesOn(t *testing.T) {
	for fault, problem := range map[string]string{
		"corrupt":   "wrong data",
		"error":     "fails",
		"lateerror": "fails",
		"hang":      "fails",
	} {
		// The speeds of the fakes are only noise. With this threshold, no GPU counts as slow.
		l := launch{args: "diagnose -e 64K -T 3 --threshold 100 --format json"}
		var report diagnosis.Report
		p := onFakes(t, l, "FAKE_FAULT="+fault, "FAKE_FAULT_GPU=2").run(t).exits(1)
		p.decode(&report)
		if len(report.Suspects) != 1 {
			p.fail("with %s, got %d suspects, want 1", fault, len(report.Suspects))
		}
		suspect := report.Suspects[0]
		finished := report.Observations[len(report.Observations)-1].Stage == diagnosis.Together
		if suspect.GPU.Index != 2 || suspect.Problem != problem || !finished {
			p.fail("with %s, want GPU 2 named for %q, and the scan finished", fault, problem)
		}
	}
}

func TestAnUnfinishedScanKeepsTheLists(t *testing.T) {
	list := filepath.Join(t.TempDir(), "bad")
	must(t, os.WriteFile(list, []byte("known\n"), 0o644))
	p := onFakes(t, launch{args: "diagnose -e 64K --exclude " + list}, "FAKE_FAULT=hang").start(t)
	p.eventually("the second round", func() bool {
		return strings.Contains(p.stderr.String(), ", pairs")
	})
	must(t, p.cmd.Process.Signal(os.Interrupt))
	p.wait().exits(130).prints("INCOMPLETE: stopped by SIGINT")
	if text, _ := os.ReadFile(list); string(text) != "known\n" {
		t.Errorf("the list became %q", text)
	}
}

func TestTuneTriesOnlyWhatIsEnabled(t *testing.T) {
	var report tuning.Report
	p := onFakes(t, launch{args: "tune all -g 2 -b 1K -e 2K --format json"}).run(t).exits(0)
	p.decode(&report)
	tried := report.Collectives[0].Tried
	tunedAll := len(report.Collectives) == len(tune.Collectives)
	triedTreeLL := slices.Contains(tried, tuning.Setting{Algorithm: "Tree", Protocol: "LL"})
	triedChannels := slices.Contains(tried, tuning.Setting{Channels: 8})
	triedDisabled := strings.Contains(p.stdout.String(), "LL128")
	if !tunedAll || !triedTreeLL || !triedChannels || triedDisabled {
		p.fail("tried %v", tried)
	}
}

func TestLibrariesAreFoundInOrder(t *testing.T) {
	base := onFakes(t, launch{args: "version"})
	folder, _ := fakeLibraries()
	library, err := os.ReadFile(folder + "/libcuda.so.1")
	must(t, err)
	root := t.TempDir()
	for _, place := range []string{
		"home/lib",
		"loader",
		"venv/lib/python3.12/site-packages/nvidia/nccl/lib",
		"conda/lib",
		"here",
	} {
		must(t, os.MkdirAll(filepath.Join(root, place), 0o755))
		must(t, os.WriteFile(filepath.Join(root, place, "libnccl.so.2"), library, 0o644))
	}
	if !strings.Contains(launch{args: "version"}.run(t).stdout.String(), "NCCL was not found") {
		t.Skip("this machine has an NCCL of its own")
	}
	t.Chdir(root + "/here")
	settings := []string{
		"NCCL_HOME=" + root + "/home",
		"LD_LIBRARY_PATH=::" + root + "/loader",
		"VIRTUAL_ENV=" + root + "/venv",
		"CONDA_PREFIX=" + root + "/conda",
	}
	for i, want := range []string{"/home/", "/loader/", "/venv/", "/conda/"} {
		base.env = append([]string{"LD_LIBRARY_PATH=:"}, settings[i:]...)
		base.run(t).exits(0).prints("NCCL: +2.32.3, from " + root + want)
	}
	for _, path := range []string{".:", ":.:"} {
		base.env = []string{"LD_LIBRARY_PATH=" + path + root + "/loader"}
		base.run(t).exits(0).prints("NCCL: +2.32.3, from " + root + "/here/")
	}
	base.env = []string{"LD_LIBRARY_PATH=:", "NCCL_HOME=" + root}
	base.run(t).exits(0).
		prints(`NCCL was not found. Looked for libnccl.so.2 in:\n +NCCL_HOME \(` + root)

	must(t, os.Rename(root+"/here/libnccl.so.2", root+"/loader/libcuda.so.1"))
	must(t, os.Remove(root+"/loader/libnccl.so.2"))
	launch{args: "allreduce", env: []string{"LD_LIBRARY_PATH=" + root + "/loader"}}.run(t).
		complains(3, `(?s)NCCL was not found.*--nccl-lib`)
}
