package sandbox

import (
	"io"
	"math/rand/v2"
	"net"
)

// forward does what a Service does: each connection to an address goes to one of the components that accepts it.
func (s *Sandbox) forward(address string, components ...string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, listener)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go s.relay(client, components)
		}
	}()
	return nil
}

func (s *Sandbox) relay(client net.Conn, components []string) {
	defer func() { _ = client.Close() }()
	for _, i := range rand.Perm(len(components)) {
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
