package kubebin

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
)

func TestDownloadChecksThePublishedChecksum(t *testing.T) {
	for served, wantErr := range map[string]string{"genuine": "", "tampered": "not the published one"} {
		releases := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, ".sha256") {
				_, _ = fmt.Fprintf(w, "%x", sha256.Sum256([]byte("genuine")))
			} else {
				_, _ = fmt.Fprint(w, served)
			}
		}))
		dir := t.TempDir()
		err := downloadKubernetes(t.Context(), releases.URL, dir, DefaultVersion, programs)
		releases.Close()
		if wantErr == "" && err == nil {
			_, err = lookIn(dir, programs)
		}
		if (err == nil) != (wantErr == "") || !strings.Contains(fmt.Sprint(err), wantErr) {
			t.Errorf("%s: got %v, want %q", served, err, wantErr)
		}
	}
}

func TestFindChecksAFolderForTheVersionAskedFor(t *testing.T) {
	dir := t.TempDir()
	for _, program := range programs {
		if err := os.WriteFile(filepath.Join(dir, program), []byte("#!/bin/sh\necho Kubernetes v1.33.12\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for wanted, ok := range map[string]bool{"": true, "1.33": true, "v1.33.12": true, "1.33.1": false, "1.34": false, "../1.33": false} {
		if _, err := Find(t.Context(), dir, wanted, slog.Default()); (err == nil) != ok {
			t.Errorf("%q: %v", wanted, err)
		}
	}
}

func TestHelmIsTakenOutOfItsArchive(t *testing.T) {
	var archive bytes.Buffer
	zip := gzip.NewWriter(&archive)
	files := tar.NewWriter(zip)
	platform := runtime.GOOS + "-" + runtime.GOARCH
	if err := errors.Join(files.AddFS(fstest.MapFS{platform + "/helm": {Mode: 0o755}, platform + "/LICENSE": {}}), files.Close(), zip.Close()); err != nil {
		t.Fatal(err)
	}
	name := "helm-v" + helmVersion + "-" + platform + ".tar.gz"
	releases := httptest.NewServer(http.FileServerFS(fstest.MapFS{
		name: {Data: archive.Bytes()}, name + ".sha256sum": {Data: fmt.Appendf(nil, "%x  %s\n", sha256.Sum256(archive.Bytes()), name)},
	}))
	defer releases.Close()
	dir := t.TempDir()
	if err := downloadHelm(t.Context(), releases.URL, dir); err != nil {
		t.Fatal(err)
	}
	if _, err := lookIn(dir, []string{Helm}); err != nil {
		t.Error(err)
	}
}
