// Command image builds the servers' OCI image, for each platform among its arguments, with no Docker daemon
// and no base image. The result is a folder in the OCI image layout.
package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// repository is the chart's default.
const repository = "localhost/remuda"

func main() {
	version := flag.String("version", "devel", "the image's tag")
	ldflags := flag.String("ldflags", "", "flags for the linker")
	out := flag.String("out", "dist", "folder in which to write image/")
	flag.Parse()
	if err := run(filepath.Join(*out, "image"), *version, *ldflags, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(dir, version, ldflags string, platforms []string) error {
	if len(platforms) == 0 {
		return errors.New("name at least one platform, such as linux/amd64")
	}
	images := map[string]v1.Image{}
	for _, name := range platforms {
		platform, err := v1.ParsePlatform(name)
		if err != nil {
			return err
		}
		programs, err := compile(platform, ldflags)
		if err != nil {
			return err
		}
		if images[name], err = assemble(platform, version, programs); err != nil {
			return err
		}
	}
	if err := write(dir, version, images); err != nil {
		return err
	}
	fmt.Printf("%s contains %s:%s for %v\n", dir, repository, version, platforms)
	return nil
}

func compile(platform *v1.Platform, ldflags string) (map[string][]byte, error) {
	work, err := os.MkdirTemp("", "remuda-image-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(work) }()
	programs := map[string][]byte{}
	for _, server := range []string{"apiserver", "controller-manager"} {
		path := filepath.Join(work, server)
		build := exec.Command("go", "build", "-ldflags", ldflags, "-o", path, "./cmd/"+server)
		build.Env = append(build.Environ(), "CGO_ENABLED=0", "GOOS="+platform.OS, "GOARCH="+platform.Architecture)
		build.Stderr = os.Stderr
		if err := build.Run(); err != nil {
			return nil, fmt.Errorf("building %s: %w", server, err)
		}
		if programs["remuda-"+server], err = os.ReadFile(path); err != nil {
			return nil, err
		}
	}
	return programs, nil
}

func assemble(platform *v1.Platform, version string, programs map[string][]byte) (v1.Image, error) {
	root, err := rootFilesystem(programs)
	if err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(root)), nil },
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User: "65532:65532", Entrypoint: []string{"/remuda-controller-manager"},
			Labels: map[string]string{"org.opencontainers.image.version": version, "org.opencontainers.image.licenses": "Apache-2.0"},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

// rootFilesystem has no times and no owners in it, so the same source gives the same digest.
func rootFilesystem(programs map[string][]byte) ([]byte, error) {
	var archive bytes.Buffer
	var failures error
	writer := tar.NewWriter(&archive)
	add := func(name string, kind byte, mode int64, content []byte) {
		headerErr := writer.WriteHeader(&tar.Header{Name: name, Typeflag: kind, Mode: mode, Size: int64(len(content))})
		_, err := writer.Write(content)
		failures = errors.Join(failures, headerErr, err)
	}
	for _, dir := range []string{"etc/", "etc/ssl/", "etc/ssl/certs/"} {
		add(dir, tar.TypeDir, 0o755, nil)
	}
	add("etc/ssl/certs/ca-certificates.crt", tar.TypeReg, 0o644, publicRoots())
	for _, name := range slices.Sorted(maps.Keys(programs)) {
		add(name, tar.TypeReg, 0o755, programs[name])
	}
	failures = errors.Join(failures, writer.Close())
	return archive.Bytes(), failures
}

// publicRoots are Mozilla's, so that nothing that the building machine trusts gets into the image.
func publicRoots() (roots []byte) {
	for root := range bundle.Roots() {
		// A PEM file cannot say that a root is trusted only in part.
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return roots
}

func write(dir, version string, byPlatform map[string]v1.Image) error {
	var index v1.ImageIndex = empty.Index
	for _, name := range slices.Sorted(maps.Keys(byPlatform)) {
		config, err := byPlatform[name].ConfigFile()
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: byPlatform[name], Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	path, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	return path.AppendIndex(index, layout.WithAnnotations(map[string]string{
		"org.opencontainers.image.ref.name": version,
		"io.containerd.image.name":          repository + ":" + version,
	}))
}
