package mirror

import (
	"io"
	"net/http"
	"runtime"
	"strconv"
	"sync"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Images is the part of a registry that a pull needs. Each image answers to every tag.
type Images struct {
	t      *testing.T
	base   v1.Layer
	byName sync.Map
}

// The image named Private is served only with this login.
const Private, User, Password = "private", "puller", "password-of-the-registry"

// NewImages serves under /v2/. All its images have the root file system of a tar file, and the one named pause sleeps.
func NewImages(t *testing.T, mux *http.ServeMux, root string) *Images {
	images := &Images{t: t, base: static.NewLayer(read(t, root), types.OCIUncompressedLayer)}
	images.Add("pause", []string{"sleep", "infinity"})
	mux.HandleFunc("GET /v2/{name}/manifests/{reference}", images.handle(serveManifest))
	mux.HandleFunc("GET /v2/{name}/blobs/{digest}", images.handle(serveBlob))
	return images
}

// Add serves an image that has programs of this machine in /usr/local/bin, and returns its reference.
func (i *Images) Add(name string, command []string, programs ...string) string {
	i.t.Helper()
	image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Cmd: command, Env: []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin"}},
	})
	must(i.t, err)
	layers := []v1.Layer{i.base}
	if len(programs) > 0 {
		layers = append(layers, static.NewLayer(tarOf(i.t, "usr/local/bin/", programs...), types.OCIUncompressedLayer))
	}
	image, err = mutate.AppendLayers(image, layers...)
	must(i.t, err)
	i.byName.Store(name, image)
	return Registry + "/" + name + ":latest"
}

func (i *Images) handle(serve func(http.ResponseWriter, *http.Request, v1.Image) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if image, found := i.byName.Load(r.PathValue("name")); !found {
			http.NotFound(w, r)
		} else if user, password, _ := r.BasicAuth(); r.PathValue("name") == Private && (user != User || password != Password) {
			w.Header().Set("WWW-Authenticate", `Basic realm="images"`)
			w.WriteHeader(http.StatusUnauthorized)
		} else if err := serve(w, r, image.(v1.Image)); err != nil {
			i.t.Logf("serving %s: %v", r.URL.Path, err)
		}
	}
}

func serveManifest(w http.ResponseWriter, _ *http.Request, image v1.Image) error {
	descriptor, err := partial.Descriptor(image)
	if err != nil {
		return err
	}
	manifest, err := image.RawManifest()
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", string(descriptor.MediaType))
	w.Header().Set("Content-Length", strconv.Itoa(len(manifest)))
	w.Header().Set("Docker-Content-Digest", descriptor.Digest.String())
	_, err = w.Write(manifest)
	return err
}

func serveBlob(w http.ResponseWriter, r *http.Request, image v1.Image) error {
	digest, err := v1.NewHash(r.PathValue("digest"))
	if err != nil {
		return err
	}
	blob, err := image.LayerByDigest(digest)
	if err != nil {
		return err
	}
	content, err := blob.Compressed()
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	_, err = io.Copy(w, content)
	return err
}
