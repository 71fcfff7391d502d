package upgrade

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/remuda-io/remuda/test/testenv"
)

// The release from which this build must upgrade.
const (
	oldVersion = "v0.1.0"
	oldCommit  = "e004bbd76fd25a5d314e0164bcf28c1f813830b9"
)

// release is the folder with a release's source, and its programs in bin.
type release string

func (r release) bin() string { return filepath.Join(string(r), "bin") }

// buildOldRelease builds the release from this repository's history, once for each user.
func buildOldRelease(t *testing.T) release {
	t.Helper()
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(cache, "remuda", "releases", oldCommit+"-"+runtime.GOOS+"-"+runtime.GOARCH)
	if _, err := os.Stat(dir); err == nil {
		return release(dir)
	}

	archive := exec.Command(testenv.Program(t, "git"), "archive", oldCommit)
	archive.Dir = filepath.Join("..", "..")
	source, err := archive.Output()
	if err != nil {
		testenv.Missing(t, "the upgrade is not tested, since git's history lacks %s (commit %s); in a shallow clone, run git fetch --unshallow: %v", oldVersion, oldCommit, err)
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		t.Fatal(err)
	}
	// The folder gets its name last, so an interrupted build is never taken for a whole one.
	scratch, err := os.MkdirTemp(filepath.Dir(dir), "building-")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	extract := exec.Command("tar", "-x")
	extract.Stdin = bytes.NewReader(source)
	// The release's own Makefile has the Go flags of this one, so the two share their dependencies' build cache.
	build := exec.Command("make", "VERSION="+oldVersion, "bin/remuda-apiserver", "bin/remuda-controller-manager", "bin/kubectl-remuda")
	for _, command := range []*exec.Cmd{extract, build} {
		command.Dir = scratch
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("building %s: %s: %v\n%s", oldVersion, command, err, output)
		}
	}
	if err := os.Rename(scratch, dir); err != nil && !os.IsExist(err) {
		t.Fatal(err)
	}
	return release(dir)
}
