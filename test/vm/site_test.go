package vm

import (
	"encoding/base64"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
	"github.com/remuda-io/remuda/test/lab"
	"github.com/remuda-io/remuda/test/mirror"
)

// proxyPassword has what a URL, bash and systemd each treat specially.
const proxyPassword = `p@ss:w/rd $x "%41`

// loginProxy is an HTTP proxy that asks for a login, and leads only to one host.
type loginProxy struct {
	host    string
	tunnels atomic.Int32
}

func (p *loginProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("node:"+proxyPassword)):
		w.Header().Set("Proxy-Authenticate", `Basic realm="site"`)
		w.WriteHeader(http.StatusProxyAuthRequired)
	case r.Method != http.MethodConnect || r.URL.Hostname() != p.host:
		w.WriteHeader(http.StatusForbidden)
	default:
		p.tunnel(w, r)
	}
}

func (p *loginProxy) tunnel(w http.ResponseWriter, r *http.Request) {
	server, err := net.Dial("tcp", r.Host)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer func() { _ = server.Close() }()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer func() { _ = client.Close() }()
	p.tunnels.Add(1)
	// Either side's end, for whatever reason, ends the other.
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// useProxy has new machines download everything through a proxy. Without a default route, they reach that only by
// their IPPool's route, and the mirror not at all.
func useProxy(f *harness.Fixture, l *lab.Lab) *loginProxy {
	const address = "203.0.113.1"
	proxy := &loginProxy{host: "198.18.0.1"}
	l.AddAddress(address)
	listener, err := net.Listen("tcp", address+":0")
	f.Must(err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: proxy}}
	server.Start()
	f.T.Cleanup(server.Close)

	login := func(name, username, password string) *v1beta1.SecretReference {
		f.Kubectl("create", "secret", "generic", name, "-n", v1beta1.SystemNamespace, "--from-literal=username="+username, "--from-literal=password="+password+"\n")
		return &v1beta1.SecretReference{Name: name}
	}
	join := l.ServeMirror(proxy.host).JoinSettings()
	join.Proxy = v1beta1.ProxySettings{HTTPSProxy: server.URL, SecretRef: login("proxy", "node", proxyPassword)}
	join.RegistryMirrors[0].SecretRef = login("mirror", mirror.User, mirror.Password)
	f.SetJoinSettings(join)
	return proxy
}

// wantSiteSettings relies on the pod's /etc/hosts lying in the kubelet's directory.
func wantSiteSettings(f *harness.Fixture, pod corev1.Pod, proxy *loginProxy) {
	if mounts := f.Kubectl("exec", pod.Name, "--", "cat", "/proc/mounts"); !strings.Contains(mounts, "/dev/vdb /etc/hosts ext4") {
		f.T.Errorf("the kubelet's directory is not on the data disk:\n%s", mounts)
	}
	if proxy.tunnels.Load() == 0 {
		f.T.Error("nothing went through the proxy")
	}
}
