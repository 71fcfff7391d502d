package host

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/test/harness"
	"github.com/remuda-io/remuda/test/mirror"
)

// faultyVersion is the release of containerd that a test may break.
const faultyVersion = "2.0.13"

// faultyMirror is a mirror on which faultyVersion can be broken.
type faultyMirror struct {
	mirror.Server
	// fault is "missing" or "corrupt" while faultyVersion is so.
	fault atomic.Value
}

func startMirror(f *harness.Fixture) *faultyMirror {
	m, releases := &faultyMirror{}, mirror.Releases(f.T, filepath.Join(os.Getenv(systemVariable), "programs"))
	m.Server = mirror.Serve(f.T, gateway, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch faulty := strings.HasSuffix(r.URL.Path, ".tar.gz") && strings.Contains(r.URL.Path, faultyVersion); {
		case faulty && m.fault.Load() == "missing":
			http.NotFound(w, r)
		case faulty && m.fault.Load() == "corrupt":
			_, _ = io.WriteString(w, "damaged")
		default:
			releases.ServeHTTP(w, r)
		}
	}))
	return m
}

func contentOf(f *harness.Fixture, path string) []byte {
	content, err := os.ReadFile(path)
	f.Must(err)
	return content
}

func listen(f *harness.Fixture) net.Listener {
	listener, err := net.Listen("tcp", gateway+":0")
	f.Must(err)
	f.T.Cleanup(func() { _ = listener.Close() })
	return listener
}

// exposeAPIServer is the hosts' load balancer for the API server, which listens on loopback. It returns its URL.
func exposeAPIServer(f *harness.Fixture) string {
	listener := listen(f)
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // either side may hang up
		_ = to.Close()
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", f.Sandbox.Address(sandbox.KubeAPIServer))
			if err != nil {
				_ = client.Close()
				continue
			}
			go pipe(client, server)
			go pipe(server, client)
		}
	}()
	return fmt.Sprintf("https://kubernetes:%d", listener.Addr().(*net.TCPAddr).Port)
}
