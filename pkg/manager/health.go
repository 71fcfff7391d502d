package manager

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"sync/atomic"
	"time"

	_ "k8s.io/component-base/metrics/prometheus/clientgo" // metrics of clients and the election
)

// fillLimit is how long the caches may take to fill. The kubelet restarts a container that has run this long without a
// back-off, so an outage of the API delays nothing once it is over.
const fillLimit = 10 * time.Minute

type health struct {
	started         time.Time
	synced, leading atomic.Bool
}

func (h *health) alive() bool { return h.synced.Load() || time.Since(h.started) < fillLimit }

func serveHealth(ctx context.Context, address string, profiling bool) (*health, error) {
	h := &health{started: time.Now()}
	if address == "" {
		return h, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("serving health endpoints: %w", err)
	}
	server := &http.Server{Handler: h.routes(profiling, listener.Addr().(*net.TCPAddr).IP.IsLoopback()), ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }() // it returns only when closed
	return h, nil
}

// routes include the metrics only where no other machine can reach them.
func (h *health) routes(profiling, loopback bool) http.Handler {
	mux := http.NewServeMux()
	if loopback {
		mux.Handle(metricsPath, metricsHandler())
	}
	mux.Handle("/healthz", check(h.alive, "the caches have not filled in "+fillLimit.String()+"; the log says which"))
	mux.Handle("/readyz", check(h.synced.Load, "the caches have not synced; is Remuda's APIService available?"))
	mux.Handle("/leader", check(h.leading.Load, "standing by"))
	if profiling {
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
		mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	}
	return mux
}

func check(ok func() bool, otherwise string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if !ok() {
			http.Error(w, otherwise, http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	}
}
