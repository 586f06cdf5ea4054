package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// TestDocsExamplesRun runs each page's sh blocks that call the tool directly, in one folder a page.
func TestDocsExamplesRun(t *testing.T) {
	by := openMPI(t)
	program, err := exec.LookPath(by.command[0])
	must(t, err)
	prelude := "mpirun() { " + program + " " + strings.Join(by.command[1:], " ") + ` "$@"; }; set -e;`
	for _, page := range []string{"install", "sweeps", "health", "nccl-tests"} {
		text, err := os.ReadFile("../docs/" + page + ".md")
		must(t, err)
		blocks, folder := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(text, -1), t.TempDir()
		if len(blocks) == 0 {
			t.Errorf("%s has no example", page)
		}
		for _, block := range blocks {
			cmd := exec.Command("bash", "-c", prelude+string(block[1]))
			cmd.Dir, cmd.Env = folder, append(os.Environ(), "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))
			if output, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%s:\n%s%v\n%s", page, block[1], err, output)
			}
		}
	}
}

// TestDocsNameRealFlags holds the commands that need a GPU or a cluster against each command's help.
func TestDocsNameRealFlags(t *testing.T) {
	pages, _ := filepath.Glob("../docs/*.md")
	for _, page := range append(pages, "../README.md") {
		text, err := os.ReadFile(page)
		must(t, err)
		for _, shown := range regexp.MustCompile("`[^`\n]*ncclbench ([a-z]+)([^`\n]*)`").FindAllStringSubmatch(string(text), -1) {
			help := launch{args: shown[1] + " --help"}.run(t).exits(0)
			for _, flag := range regexp.MustCompile(` (--?[a-zA-Z][\w-]*)`).FindAllStringSubmatch(shown[2], -1) {
				help.prints(" " + flag[1] + "[ ,]")
			}
		}
	}
}
