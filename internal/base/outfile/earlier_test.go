package outfile

import (
	"io"
	"os"
	"testing"
)

func TestKeepingAFileKeepsItsLinkAndPermissions(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(t.TempDir())
	must(os.WriteFile("file", []byte("old"), 0o600))
	must(os.Symlink("file", "link"))
	earlier, err := KeepEarlier("link")
	must(err)
	must(Write("link", func(w io.Writer) error {
		_, err := io.WriteString(w, "new")
		return err
	}))
	kept, _ := os.ReadFile(earlier)
	current, _ := os.ReadFile("file")
	info, err := os.Stat("file")
	must(err)
	if string(kept) != "old" || string(current) != "new" || info.Mode().Perm() != 0o600 {
		t.Errorf("kept %q, and the file has %q with mode %s", kept, current, info.Mode())
	}

	must(Restore("link", earlier))
	current, _ = os.ReadFile("file")
	entries, _ := os.ReadDir(".")
	if string(current) != "old" || len(entries) != 2 {
		t.Errorf("restored %q, and the folder has %v", current, entries)
	}
}
