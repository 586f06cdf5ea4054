package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// TestDocsExamplesRun runs the sh blocks of the pages that call ncclbench directly. The blocks of
// one page share a folder.
func TestDocsExamplesRun(t *testing.T) {
	by := openMPI(t)
	program, err := exec.LookPath(by.command[0])
	must(t, err)
	flags := strings.Join(by.command[1:], " ")
	prelude := "mpirun() { " + program + " " + flags + ` "$@"; }; set -e;`
	for _, page := range []string{"install", "sweeps", "health", "nccl-tests"} {
		text, err := os.ReadFile("../docs/" + page + ".md")
		must(t, err)
		blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(text, -1)
		folder := t.TempDir()
		if len(blocks) == 0 {
			t.Errorf("%s has no example", page)
		}
		for _, block := range blocks {
			cmd := exec.Command("bash", "-c", prelude+string(block[1]))
			cmd.Dir = folder
			cmd.Env = append(os.Environ(), pathWithBinary())
			if output, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%s:\n%s%v\n%s", page, block[1], err, output)
			}
		}
	}
}

// TestDocsNameRealFlags covers the commands that cannot run here, because they need a GPU or a
// cluster. Each flag that the docs show must be in the command's help.
func TestDocsNameRealFlags(t *testing.T) {
	commandPattern := regexp.MustCompile("`[^`\n]*ncclbench ([a-z]+)([^`\n]*)`")
	flagPattern := regexp.MustCompile(` (--?[a-zA-Z][\w-]*)`)
	pages, _ := filepath.Glob("../docs/*.md")
	for _, page := range append(pages, "../README.md") {
		text, err := os.ReadFile(page)
		must(t, err)
		for _, shown := range commandPattern.FindAllStringSubmatch(string(text), -1) {
			help := launch{args: shown[1] + " --help"}.run(t).exits(0)
			for _, flag := range flagPattern.FindAllStringSubmatch(shown[2], -1) {
				help.prints(" " + flag[1] + "[ ,]")
			}
		}
	}
}
