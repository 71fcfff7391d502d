//go:build linux

// Package store tests three members of Remuda's etcd, each in an API server of its own, under faults.
package store

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/remuda-io/remuda/internal/apiserver/store"
	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/generated/clientset"
	"github.com/remuda-io/remuda/test/harness"
	"github.com/remuda-io/remuda/test/testenv"
)

func TestMain(m *testing.M) { harness.Main(m, nil) }

type rig struct {
	*harness.Fixture
	servers []*server
	network *network
}

// server is an API server, with a client that goes past kube-apiserver.
type server struct {
	name, node, peerURL string
	client              clientset.Interface
}

func newRig(t *testing.T) *rig {
	r := &rig{Fixture: harness.Private(t, sandbox.Options{Members: 3}), network: &network{}}
	r.Timeout *= 2
	r.network.heal()
	secret, err := r.Kube.CoreV1().Secrets(v1beta1.SystemNamespace).Get(r.Ctx, store.PeerSecret, metav1.GetOptions{})
	r.Must(err)
	for _, name := range r.Sandbox.Replicas(sandbox.APIServer) {
		config := rest.CopyConfig(r.Config)
		config.Host = "https://" + r.Sandbox.Address(name)
		port := testenv.FreePort(t)
		s := &server{name: name, node: name, peerURL: fmt.Sprint("https://127.0.0.1:", port), client: clientset.NewForConfigOrDie(config)}
		r.servers = append(r.servers, s)
		r.network.proxy(r.Fixture, secret, s)

		// Each moves behind its proxy while the others serve.
		r.Must(r.Sandbox.Processes.Stop(name, syscall.SIGTERM))
		r.start(s, fmt.Sprint("--store-peer-port=", port), "--store-peer-bind-address="+r.Sandbox.PeerAddress(name))
		r.waitWhole()
	}
	return r
}

func (r *rig) kill(s *server) { r.Must(r.Sandbox.Processes.Stop(s.name, syscall.SIGKILL)) }

// start starts a stopped server, with some of its flags replaced.
func (r *rig) start(s *server, flags ...string) {
	spec, err := r.Sandbox.Processes.Spec(s.name)
	r.Must(err)
	for _, flag := range flags {
		name, _, _ := strings.Cut(flag, "=")
		spec.Command = append(slices.DeleteFunc(spec.Command, func(word string) bool { return strings.HasPrefix(word, name+"=") }), flag)
	}
	r.Must(r.Sandbox.Processes.Run(spec))
}

func (r *rig) erase(s *server) {
	r.kill(s)
	r.Must(os.RemoveAll(r.Sandbox.StoreDir(s.name)))
}

func (r *rig) record() *installation.Record {
	r.T.Helper()
	var record *installation.Record
	r.Eventually("the installation's ConfigMap", func() (err error) {
		record, err = installation.Load(r.Ctx, r.Kube.CoreV1())
		return err
	})
	return record
}

// waitWhole waits until the servers are the voters, and each serves.
func (r *rig) waitWhole() {
	r.T.Helper()
	r.Eventually("three voters that serve", func() error {
		for _, s := range r.servers {
			ctx, cancel := context.WithTimeout(r.Ctx, requestTimeout)
			_, err := s.client.MachineV1beta1().FleetConfigs().Get(ctx, v1beta1.FleetConfigName, metav1.GetOptions{})
			if cancel(); err != nil {
				return fmt.Errorf("%s: %w\n%s", s.name, err, r.Sandbox.Processes.LogTail(s.name, 8))
			}
		}
		members := r.record().Store.Members
		for _, s := range r.servers {
			if len(members) != 3 || !slices.ContainsFunc(members, func(m installation.Member) bool { return m.Node == s.node && m.URL == s.peerURL && !m.Learner }) {
				return fmt.Errorf("the members are %+v", members)
			}
		}
		return nil
	})
}

// network carries the members' traffic, and can cut one of them off.
type network struct {
	mutex sync.Mutex
	// isolated is a peer URL, or empty.
	isolated string
	// links end the requests from and to a peer URL.
	links map[string]link
}

type link struct {
	context.Context
	cut context.CancelFunc
}

func (n *network) link(peerURL string) context.Context {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if _, exists := n.links[peerURL]; !exists {
		ctx, cut := context.WithCancel(context.Background())
		n.links[peerURL] = link{ctx, cut}
	}
	return n.links[peerURL]
}

func (n *network) isolate(s *server) {
	n.link(s.peerURL)
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.isolated = s.peerURL
	n.links[s.peerURL].cut()
}

func (n *network) heal() {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.links == nil {
		n.links = map[string]link{}
	}
	delete(n.links, n.isolated)
	n.isolated = ""
}

// proxy ends TLS, since only a request's header says which member has sent it.
func (n *network) proxy(f *harness.Fixture, secret *corev1.Secret, s *server) {
	pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	f.Must(err)
	trusted := x509.NewCertPool()
	trusted.AddCert(pair.Leaf)
	config := &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: trusted, ServerName: store.PeerName}
	quiet := log.New(io.Discard, "", 0)
	forward := &httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.SetURL(&url.URL{Scheme: "https", Host: f.Sandbox.PeerAddress(s.name)})
		},
		Transport: &http.Transport{TLSClientConfig: config}, FlushInterval: -1, ErrorLog: quiet,
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
	listener, err := net.Listen("tcp", strings.TrimPrefix(s.peerURL, "https://"))
	f.Must(err)
	proxy := &http.Server{ErrorLog: quiet, Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		ctx, cancel := context.WithCancel(request.Context())
		defer cancel()
		for _, end := range []string{s.peerURL, request.Header.Get("X-PeerURLs")} {
			link := n.link(end)
			if link.Err() != nil {
				panic(http.ErrAbortHandler)
			}
			defer context.AfterFunc(link, cancel)()
		}
		forward.ServeHTTP(w, request.WithContext(ctx))
	})}
	go func() { _ = proxy.Serve(tls.NewListener(listener, config)) }()
	f.T.Cleanup(func() { _ = proxy.Close() })
}
