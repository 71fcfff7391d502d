package sandbox

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// forward does what a Service does: each connection to an address goes to one of the API servers that accepts it,
// and to a ready one if there is any.
func (s *Sandbox) forward(address string, components ...string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, listener)
	ready := make([]atomic.Bool, len(components))
	for i, name := range components {
		s.background.Go(func() {
			wait.UntilWithContext(s.lifetime, func(ctx context.Context) {
				ctx, cancel := context.WithTimeout(ctx, probeTimeout)
				defer cancel()
				ready[i].Store(expectOK(ctx, "https://"+s.Address(name)+"/readyz") == nil)
			}, time.Second)
		})
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go s.relay(client, components, ready)
		}
	}()
	return nil
}

func (s *Sandbox) relay(client net.Conn, components []string, ready []atomic.Bool) {
	defer func() { _ = client.Close() }()
	var order []int
	for _, i := range rand.Perm(len(components)) {
		if ready[i].Load() {
			order = slices.Insert(order, 0, i)
		} else {
			order = append(order, i)
		}
	}
	for _, i := range order {
		if server, err := net.Dial("tcp", s.Address(components[i])); err == nil {
			// Either side's end, for whatever reason, ends the other.
			go func() {
				_, _ = io.Copy(server, client)
				_ = server.Close()
			}()
			_, _ = io.Copy(client, server)
			return
		}
	}
}
