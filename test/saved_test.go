package test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"ncclbench/internal/result"
	"ncclbench/internal/verdict"
)

// filesIn returns the names of all files in a folder, including the hidden ones.
func filesIn(t *testing.T, folder string) (names []string) {
	entries, err := os.ReadDir(folder)
	must(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// killBeforeTheFirstRow starts a launch whose communicator takes a minute to start, and kills it.
func killBeforeTheFirstRow(t *testing.T, args string, hasRecord func() bool) {
	p := onFakes(t, launch{args: args}, "FAKE_START_MS=60000").start(t)
	p.eventually("the first record", hasRecord)
	must(t, p.cmd.Process.Signal(syscall.SIGKILL))
	p.wait()
}

func TestAKilledLaunchKeepsTheGateFromPassing(t *testing.T) {
	const sweep = "allreduce -g 2 -b 1K -e 1K -n 2 --save "
	baseline, candidate := t.TempDir(), t.TempDir()
	onFakes(t, launch{args: sweep + baseline}, "FAKE_OP_US=50000").run(t).exits(0)
	onFakes(t, launch{args: sweep + candidate}).run(t).exits(0)
	killBeforeTheFirstRow(t, sweep+candidate, func() bool {
		files, _ := filepath.Glob(candidate + "/*.json")
		return len(files) == 2
	})
	launch{args: "compare " + baseline + " " + candidate}.run(t).exits(5).prints("interrupted")
}

func TestAnEarlierFileNeverStandsForAKilledLaunch(t *testing.T) {
	const yesterday = `{"status": "ok"}`
	for _, command := range []string{"allreduce", "smoke", "diagnose", "tune allreduce"} {
		folder := t.TempDir()
		saved := folder + "/result.json"
		must(t, os.WriteFile(saved, []byte(yesterday), 0o644))
		var record verdict.Envelope
		killBeforeTheFirstRow(t, command+" -g 4 -e 1K --save "+saved, func() bool {
			text, _ := os.ReadFile(saved)
			return string(text) != yesterday && json.Unmarshal(text, &record) == nil
		})
		if record.Status != result.Interrupted || record.ExitCode == 0 {
			t.Errorf("%s left the record %+v", command, record)
		}
		if text, _ := os.ReadFile(folder + "/.result.json.earlier"); string(text) != yesterday {
			t.Errorf("%s kept %q of the earlier file", command, text)
		}
	}
}

func TestALaunchThatNeverConnectsLeavesARecord(t *testing.T) {
	underBothMPIs(t, func(t *testing.T, by *launcher) {
		l := launch{by: by, ranks: 2, args: "allreduce --backend mpi -e 64"}
		job := startEndlessSweep(t, l, func(rank int) string {
			return []string{"", "kill -STOP $$;"}[rank]
		})
		job.eventually("the first record", func() bool {
			run, err := readResult(job.saved)
			return err == nil && run.Status == result.Interrupted
		})
		job.ends()
	})
}

func TestOnlyACompleteResultRemovesTheEarlierOne(t *testing.T) {
	folder := t.TempDir()
	saved := folder + "/result.json"
	sweep := "allreduce -g 2 -b 1K -e 1K -n 2 --save " + saved
	for range 2 {
		onFakes(t, launch{args: sweep}).run(t).exits(0)
	}
	if files := filesIn(t, folder); len(files) != 1 {
		t.Fatalf("two good launches left %q", files)
	}
	good, err := readResult(saved)
	must(t, err)

	for flags, code := range map[string]int{" --expect-ranks 3": 1, " -J /absent/out.json": 2} {
		onFakes(t, launch{args: sweep + flags}).run(t).exits(code).says("the earlier .* is kept as")
		run, err := readResult(saved)
		must(t, err)
		if run.Status != result.Failed || int(run.ExitCode) != code {
			t.Errorf("with%s, saved status %s and code %d", flags, run.Status, run.ExitCode)
		}
	}
	kept, err := readResult(folder + "/.result.json.earlier")
	must(t, err)
	if kept.ID != good.ID {
		t.Errorf("after two failures, launch %s is kept, want %s", kept.ID, good.ID)
	}
	inFolder := launch{args: "report --format json " + folder}.run(t).exits(0).result()
	if inFolder.Status != result.Failed {
		t.Errorf("the folder is read with status %s", inFolder.Status)
	}
}

func TestALaunchLeavesOneRecordWhoeverGetsRankZero(t *testing.T) {
	for _, name := range []string{"", "result.json"} {
		folder := t.TempDir()
		must(t, os.WriteFile(folder+"/result.json", []byte("yesterday's"), 0o644))
		args := "allreduce -e 8 --save " + folder + "/" + name
		withFault(t, openMPI(t), 3, args, "PLANT=reversed").run(t).exits(0)
		files := slices.DeleteFunc(filesIn(t, folder), func(file string) bool {
			return name == "" && file == "result.json"
		})
		if len(files) != 1 || strings.HasPrefix(files[0], ".") {
			t.Fatalf("--save %q left %q", name, files)
		}
		if run, err := readResult(folder + "/" + files[0]); err != nil || run.Status != result.OK {
			t.Errorf("saved %+v, %v", run, err)
		}
	}
}
