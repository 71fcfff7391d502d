package libvirt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket/dialers"

	"github.com/remuda-io/remuda/internal/provider/internal/metered"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const (
	dialTimeout = 10 * time.Second
	// redialAfter is how long calls fail at once after a dial has timed out, so that they block no worker.
	redialAfter = 20 * time.Second
)

// client is a connection to a daemon that is made again when it breaks, and whose calls obey a context.
type client struct {
	peer   string
	target target
	meter  func(http.RoundTripper) http.RoundTripper
	// open ends with close.
	open  context.Context
	close context.CancelFunc

	// turn is a lock on the fields below, for which one can stop waiting.
	turn       chan struct{}
	link       *link
	timedOut   error
	timedOutAt time.Time
}

func newClient(peer string, target target, meter func(http.RoundTripper) http.RoundTripper) *client {
	open, cancel := context.WithCancel(context.Background())
	return &client{peer: peer, target: target, meter: meter, open: open, close: cancel, turn: make(chan struct{}, 1)}
}

// link is one connection.
type link struct {
	net.Conn
	rpc    *virt.Libvirt
	broken atomic.Bool
	// release undoes the tie to the client's end.
	release func() bool
}

// Read turns every error into the end of the connection, since go-libvirt reads again after some.
func (l *link) Read(buffer []byte) (int, error) {
	count, err := l.Conn.Read(buffer)
	if err != nil {
		_ = l.Close()
		err = io.EOF
	}
	return count, err
}

func (l *link) Close() error {
	if l.broken.Swap(true) {
		return nil
	}
	l.release()
	return l.Conn.Close()
}

func (c *client) connected(ctx context.Context) (*link, error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	switch {
	case c.open.Err() != nil:
		return nil, net.ErrClosed
	case c.link != nil && !c.link.broken.Load():
		return c.link, nil
	case time.Since(c.timedOutAt) < redialAfter:
		return nil, c.timedOut
	}
	dialing, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	var err error
	if c.link, err = c.dial(dialing); err != nil && dialing.Err() != nil && ctx.Err() == nil {
		c.timedOut, c.timedOutAt = fmt.Errorf("it did not answer within %s: %w", dialTimeout, err), time.Now()
		return nil, c.timedOut
	}
	return c.link, err
}

func (c *client) dial(ctx context.Context) (*link, error) {
	conn, err := c.target.dial(ctx)
	if err != nil {
		return nil, err
	}
	hangUp := func() { _ = conn.Close() }
	defer context.AfterFunc(ctx, hangUp)()
	l := &link{Conn: conn, release: context.AfterFunc(c.open, hangUp)}
	l.rpc = virt.NewWithDialer(dialers.NewAlreadyConnected(l))
	if err := l.rpc.ConnectToURI(virt.ConnectURI(c.target.Driver)); err != nil {
		_ = l.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return l, nil
}

// ask makes one call. Doing says what for, as in "starting the domain a".
func ask[T any](ctx context.Context, c *client, doing string, call func(*virt.Libvirt) (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	var got outcome
	err := metered.Call(ctx, c.meter, doing, func() error {
		if err := ctx.Err(); err != nil {
			return err
		}
		l, err := c.connected(ctx)
		if err != nil {
			return fmt.Errorf("connecting: %w", err)
		}
		done := make(chan outcome, 1)
		go func() {
			var value T
			err := cloud.Guard(func() (err error) {
				value, err = call(l.rpc)
				return err
			})
			done <- outcome{value, err}
		}()
		select {
		case got = <-done:
		case <-ctx.Done():
			// A peer that has fallen silent would otherwise keep its connection for many minutes.
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				_ = l.Close()
			}
			return ctx.Err()
		}
		if rejected(got.err) {
			return nil // the daemon has answered, and the meter counts as errors only the calls that it has not
		}
		return got.err
	})
	if err == nil {
		err = got.err
	}
	if err != nil {
		return *new(T), classify(fmt.Errorf("%s on %s: %w", doing, c.peer, err))
	}
	return got.value, nil
}

// do is ask for a call without a result.
func (c *client) do(ctx context.Context, doing string, call func(*virt.Libvirt) error) error {
	_, err := ask(ctx, c, doing, func(l *virt.Libvirt) (struct{}, error) { return struct{}{}, call(l) })
	return err
}

// describe is ask for a call that returns XML, which it reads into document.
func (c *client) describe(ctx context.Context, doing string, document interface{ Unmarshal(string) error }, call func(*virt.Libvirt) (string, error)) error {
	text, err := ask(ctx, c, doing, call)
	if err != nil {
		return err
	}
	if err := document.Unmarshal(text); err != nil {
		return fmt.Errorf("%s on %s: %w", doing, c.peer, err)
	}
	return nil
}
