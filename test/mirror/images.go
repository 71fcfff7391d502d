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

// Images is the part of a registry that a pull needs. An image that is added without a tag answers to every tag.
type Images struct {
	t    *testing.T
	base v1.Layer
	// found has the images by name, by name and tag, and by the digests of their parts.
	found sync.Map
}

// The image named Private is served only with this login.
const Private, User, Password = "private", "puller", "password-of-the-registry"

// NewImages serves under /v2/. All its images have the root file system of a tar file, and the one named pause sleeps.
func NewImages(t *testing.T, mux *http.ServeMux, root string) *Images {
	images := &Images{t: t, base: static.NewLayer(read(t, root), types.OCIUncompressedLayer)}
	images.Add("pause", []string{"sleep", "infinity"})
	mux.HandleFunc("GET /v2/{name}/manifests/{reference}", images.handle(serveManifest))
	mux.HandleFunc("GET /v2/{name}/blobs/{reference}", images.handle(serveBlob))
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
	i.put(name, image)
	return Registry + "/" + name
}

// put serves an image as it is.
func (i *Images) put(name string, image v1.Image) {
	i.t.Helper()
	manifest, err := image.Manifest()
	must(i.t, err)
	whole, err := partial.Descriptor(image)
	must(i.t, err)
	for _, part := range append([]v1.Descriptor{*whole, manifest.Config}, manifest.Layers...) {
		i.found.Store(part.Digest.String(), image)
	}
	i.found.Store(name, image)
}

func (i *Images) find(r *http.Request) v1.Image {
	name, reference := r.PathValue("name"), r.PathValue("reference")
	for _, key := range []string{reference, name + ":" + reference, name} {
		if image, found := i.found.Load(key); found {
			return image.(v1.Image)
		}
	}
	return nil
}

func (i *Images) handle(serve func(http.ResponseWriter, *http.Request, v1.Image) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if image := i.find(r); image == nil {
			http.NotFound(w, r)
		} else if user, password, _ := r.BasicAuth(); r.PathValue("name") == Private && (user != User || password != Password) {
			w.Header().Set("WWW-Authenticate", `Basic realm="images"`)
			w.WriteHeader(http.StatusUnauthorized)
		} else if err := serve(w, r, image); err != nil {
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
	digest, err := v1.NewHash(r.PathValue("reference"))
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
