// Package mirror serves what the tests' real machines download: programs and container images.
package mirror

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	certutil "k8s.io/client-go/util/cert"

	"github.com/remuda-io/remuda/internal/sandbox/kubebin"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/testenv"
)

// Registry is the name in the tests' images. No such host exists, so a pull works only through the mirror.
const Registry = "images.example"

// Server is an HTTPS server with a CA of its own.
type Server struct{ URL, CA string }

// Serve listens on an IP address until the test ends.
func Serve(t *testing.T, address string, handler http.Handler) Server {
	t.Helper()
	cert, key, err := certutil.GenerateSelfSignedCertKey(address, nil, nil)
	must(t, err)
	pair, err := tls.X509KeyPair(cert, key)
	must(t, err)
	listener, err := net.Listen("tcp", address+":0")
	must(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}, TLS: &tls.Config{Certificates: []tls.Certificate{pair}}}
	server.StartTLS()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return Server{server.URL, string(cert)}
}

// Versions are those to ask the server for. It has Debian's builds, which do not match the checksums that Remuda
// has for its default versions.
var Versions = v1beta1.SoftwareVersions{Containerd: "1.7.0", Runc: "1.1.0", CNIPlugins: "1.1.0"}

// JoinSettings send machines to the server for everything.
func (s Server) JoinSettings() v1beta1.JoinSettings {
	return v1beta1.JoinSettings{
		TrustedCABundle: s.CA, SandboxImage: Registry + "/pause:latest",
		RegistryMirrors: []v1beta1.RegistryMirror{{Registry: Registry, Endpoints: []string{s.URL}}},
		Downloads:       v1beta1.DownloadMirrors{Kubernetes: s.URL + "/kubernetes", Containerd: s.URL + "/containerd", Runc: s.URL + "/runc", CNIPlugins: s.URL + "/cni"},
	}
}

// Releases serves Kubernetes' programs, and the containerd, runc and CNI plugins of Debian's packages that are
// unpacked in a folder, under the names and with the checksum files of the official releases.
func Releases(t *testing.T, unpacked string) http.Handler {
	t.Helper()
	usr := filepath.Join(unpacked, "usr")
	releases := map[*regexp.Regexp][]byte{
		regexp.MustCompile(`^/runc/v[\d.]+/runc\.(?:a\w+64|(sha256sum))$`):                                    read(t, usr+"/sbin/runc"),
		regexp.MustCompile(`^/containerd/v[\d.]+/containerd-static-[\d.]+-linux-\w+\.tar\.gz(\.sha256sum)?$`): archive(t, "bin/", usr+"/bin", "containerd", "containerd-shim-runc-v2", "ctr"),
		regexp.MustCompile(`^/cni/v[\d.]+/cni-plugins-linux-\w+-v[\d.]+\.tgz(\.sha256)?$`):                    archive(t, "./", usr+"/lib/cni", "bridge", "host-local", "loopback"),
	}
	for _, program := range []string{kubebin.Kubelet, kubebin.Kubeadm} {
		releases[regexp.MustCompile(`^/kubernetes/v[\d.]+/bin/linux/\w+/`+program+`(\.sha256)?$`)] = read(t, testenv.Installed(t, program))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for pattern, content := range releases {
			switch match, name := pattern.FindStringSubmatch(r.URL.Path), path.Base(r.URL.Path); {
			case match == nil:
				continue
			case match[1] == "":
				_, _ = w.Write(content)
			case strings.HasPrefix(name, "kube"):
				_, _ = fmt.Fprintf(w, "%x", sha256.Sum256(content))
			case name == "runc.sha256sum":
				_, _ = fmt.Fprintf(w, "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n%064d  runc.tar.xz\n%[2]x  runc.amd64\n%[2]x  runc.arm64\n", 0, sha256.Sum256(content))
			default:
				_, _ = fmt.Fprintf(w, "%x  %s\n", sha256.Sum256(content), strings.TrimSuffix(name, match[1]))
			}
			return
		}
		http.NotFound(w, r)
	})
}

// archive does not compress, since an emulated machine takes long to undo that.
func archive(t *testing.T, prefix, dir string, programs ...string) []byte {
	var packed bytes.Buffer
	zip, err := gzip.NewWriterLevel(&packed, gzip.NoCompression)
	must(t, err)
	var paths []string
	for _, program := range programs {
		paths = append(paths, filepath.Join(dir, program))
	}
	_, err = zip.Write(tarOf(t, prefix, paths...))
	must(t, err)
	must(t, zip.Close())
	return packed.Bytes()
}

func tarOf(t *testing.T, prefix string, programs ...string) []byte {
	var packed bytes.Buffer
	files := tar.NewWriter(&packed)
	for _, program := range programs {
		content := read(t, program)
		must(t, files.WriteHeader(&tar.Header{Name: prefix + filepath.Base(program), Mode: 0o755, Size: int64(len(content))}))
		_, err := files.Write(content)
		must(t, err)
	}
	must(t, files.Close())
	return packed.Bytes()
}

func read(t *testing.T, path string) []byte {
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
