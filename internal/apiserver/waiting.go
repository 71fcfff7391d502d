package apiserver

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/remuda-io/remuda/internal/apiserver/store"
)

// waitingRoom tells the kubelet that the server is alive and not ready. A member may wait for a quorum for days, and
// in a crash loop it could neither vote nor take part in a recovery.
type waitingRoom struct {
	close func()
	why   atomic.Pointer[string]
}

func openWaitingRoom(address string) (*waitingRoom, error) {
	cert, key, err := store.NewCertificate()
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, err
	}
	listener, err := tls.Listen("tcp", address, &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12})
	if err != nil {
		return nil, fmt.Errorf("listening on %s: %w", address, err)
	}
	room := &waitingRoom{}
	room.explain("it is starting")
	server := &http.Server{Handler: room, ReadHeaderTimeout: 10 * time.Second, ErrorLog: log.New(io.Discard, "", 0)}
	// The server does not close a listener that it has yet to take up.
	room.close = func() { _, _ = server.Close(), listener.Close() }
	go func() { _ = server.Serve(listener) }() // it returns only when closed
	return room, nil
}

func (r *waitingRoom) explain(why string) { r.why.Store(&why) }

func (r *waitingRoom) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.URL.Path != "/livez" {
		http.Error(w, "The member of Remuda's etcd cannot serve yet: "+*r.why.Load(), http.StatusServiceUnavailable)
	}
}
