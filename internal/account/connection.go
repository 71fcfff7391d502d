package account

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/remuda-io/remuda/pkg/cloud"
)

const (
	callTimeout   = 90 * time.Second
	listTimeout   = 5 * time.Minute
	logoutTimeout = 5 * time.Second
	// stopAfterFailedLists is how many List calls in a row must fail before an account that worked is stopped.
	stopAfterFailedLists = 3
)

// ErrConnecting is a connection's problem until its first List call has succeeded or failed.
var ErrConnecting = errors.New("the account is connecting")

var errClosed = errors.New("the account's connection has been closed")

// Connection serves all the Machines of one account.
type Connection struct {
	manager      *Manager
	name         string
	providerName string
	provider     cloud.Provider
	// providerTraits are read once. If that panicked, broken says so, and the account never connects.
	providerTraits cloud.Traits
	broken         error
	clock          clock.Clock
	throttle       *throttle
	stop           context.CancelFunc
	// wake makes the connection work out again when the next listing is due.
	wake   chan struct{}
	shapes shapeCache
	// calls counts those in progress. It grows only under the lock, while there is no problem.
	calls sync.WaitGroup

	mu       sync.Mutex
	settings Settings
	traits   cloud.Traits
	// session counts the changes of settings that need a new login. abort ends the List call in progress.
	session int
	abort   context.CancelFunc
	cloud   cloud.Cloud
	// problem is why the account is stopped. While there is one, every call fails at once.
	problem       error
	schedule      schedule
	inventory     inventory
	operations    map[string]*operation
	createLimiter createLimiter
}

func newConnection(ctx context.Context, manager *Manager, settings Settings) *Connection {
	c := &Connection{
		manager: manager, name: settings.Name, providerName: settings.Spec.Provider, provider: manager.options.Providers[settings.Spec.Provider],
		clock: manager.options.Clock, wake: make(chan struct{}, 1),
		settings: settings, problem: ErrConnecting, abort: func() {},
		inventory: newInventory(), operations: map[string]*operation{}, createLimiter: newCreateLimiter(),
	}
	c.shapes.answers = cache.NewLRUExpireCacheWithClock(maxShapes, c.clock)
	if c.provider == nil {
		c.broken = cloud.Errorf(cloud.InvalidConfig, "this controller-manager was built without the provider %s", c.providerName)
	} else {
		c.broken = c.invoke(ctx, "traits", settings, func() error {
			c.providerTraits = c.provider.Traits()
			return nil
		})
	}
	c.traits = settings.traits(c.providerTraits)
	c.throttle = newThrottle(c.name, manager.options, c.traits)
	return c
}

func (c *Connection) configure(settings Settings) {
	c.mu.Lock()
	if !settings.sameSession(c.settings) {
		c.session++
		c.abort()
		c.problem, c.schedule = ErrConnecting, schedule{}
		for _, op := range c.operations {
			op.notBefore = time.Time{}
		}
	}
	c.settings, c.traits = settings, settings.traits(c.providerTraits)
	c.throttle.setLimit(c.traits)
	admitted := c.createLimiter.fill(c.traits.MaxCreatesInFlight)
	c.mu.Unlock()
	c.manager.notify(c.name, admitted...)
	c.signal()
}

// Provider returns the name of the account's provider.
func (c *Connection) Provider() string { return c.providerName }

// Traits returns the provider's traits with the account's limits applied.
func (c *Connection) Traits() cloud.Traits {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.traits
}

// Problem returns why the cloud cannot be used now, or nil.
func (c *Connection) Problem() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.problem
}

// Refresh asks for one List call as soon as the busy interval allows.
func (c *Connection) Refresh() {
	c.mu.Lock()
	c.schedule.wanted = true
	c.mu.Unlock()
	c.signal()
}

func (c *Connection) signal() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// run logs in and lists until the context ends.
func (c *Connection) run(ctx context.Context) {
	var current login
	for c.untilListIsDue(ctx) {
		c.list(ctx, &current)
	}
	c.mu.Lock()
	c.problem = errClosed
	settings := c.settings
	c.mu.Unlock()
	c.calls.Wait()
	c.logOut(ctx, settings, &current)
}

func (c *Connection) untilListIsDue(ctx context.Context) bool {
	for ctx.Err() == nil {
		c.mu.Lock()
		delay := c.schedule.next(c.traits).Sub(c.clock.Now())
		c.mu.Unlock()
		if delay <= 0 {
			return true
		}
		timer := c.clock.NewTimer(delay)
		select {
		case <-ctx.Done():
		case <-c.wake:
		case <-timer.C():
		}
		timer.Stop()
	}
	return false
}

// login is a Cloud, with the session of the settings with which it logged in.
type login struct {
	session   int
	cloud     cloud.Cloud
	transport *http.Transport
	// recognized is true once one of its List calls has been accepted.
	recognized bool
}

func (c *Connection) logOut(ctx context.Context, settings Settings, l *login) {
	if closer, ok := l.cloud.(cloud.Closer); ok {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), logoutTimeout)
		defer cancel()
		_ = c.invoke(ctx, "close", settings, func() error { return closer.Close(ctx) }) // a session that cannot be ended expires
	}
	if l.transport != nil {
		l.transport.CloseIdleConnections()
	}
	*l = login{}
}

func (c *Connection) list(ctx context.Context, current *login) {
	list, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	c.mu.Lock()
	settings, session := c.settings, c.session
	c.abort, c.schedule.wanted = cancel, false
	c.mu.Unlock()

	var err error
	if current.cloud == nil || current.session != session {
		c.logOut(ctx, settings, current)
		current.session = session
		err = c.connect(list, settings, current)
	}
	start := c.clock.Now()
	var instances []cloud.Instance
	if err == nil {
		err = c.invoke(ctx, "list", settings, func() (err error) {
			instances, err = current.cloud.List(withPageRetries(list), cloud.Filter{Installation: settings.Installation})
			return err
		})
	}
	if ctx.Err() != nil {
		return
	}
	if err == nil {
		err = c.recognize(settings, current, start, instances)
	}
	changed := c.listed(session, current.cloud, start, instances, err)
	switch {
	case err != nil && len(changed) > 0:
		klog.FromContext(ctx).Info("A cloud account is not usable", "account", c.name, "cause", err)
	case err != nil && c.Problem() == nil && !errors.Is(err, errPaused):
		klog.FromContext(ctx).Info("Listing a cloud account failed; retrying", "account", c.name, "cause", err)
	}
	c.manager.notify(c.name, changed...)
}

func (c *Connection) connect(ctx context.Context, settings Settings, into *login) error {
	switch {
	case settings.Unusable != nil:
		return settings.Unusable
	case c.broken != nil:
		return c.broken
	}
	config, err := settings.tlsConfig()
	if err != nil {
		return err
	}
	if into.transport, err = newTransport(config, settings.Spec.ProxyURL, settings.ProxyLogin); err != nil {
		return err
	}
	account := cloud.Account{
		Name: c.name, Endpoint: settings.Spec.Endpoint, Region: settings.Spec.Region, Project: settings.Spec.Project,
		ServiceEndpoints: map[string]string{}, Secret: settings.Secret,
		HTTP: &http.Client{Transport: c.throttle.meter(into.transport), CheckRedirect: rejectForeignRedirect, Timeout: callTimeout},
		TLS:  config, Meter: c.throttle.meter,
	}
	account.HTTPWith = func(config *tls.Config) *http.Client {
		transport, client := into.transport.Clone(), *account.HTTP
		transport.TLSClientConfig = config
		client.Transport = c.throttle.meter(transport)
		return &client
	}
	for _, service := range settings.Spec.ServiceEndpoints {
		account.ServiceEndpoints[service.Name] = service.URL
	}
	if identity := settings.Spec.WorkloadIdentity; identity != nil {
		account.WorkloadIdentity, account.IdentityToken = identity, c.manager.options.IdentityToken
	}
	if hosts := c.manager.options.Hosts; hosts != nil {
		account.Hosts = hosts(c.name)
	}
	return c.invoke(ctx, "connect", settings, func() error {
		connected, err := c.provider.Connect(ctx, account)
		if err == nil {
			into.cloud = connected
		}
		return err
	})
}

// listed takes in the outcome of a List call, and returns the keys of which listeners must be told.
func (c *Connection) listed(session int, connected cloud.Cloud, start time.Time, instances []cloud.Instance, err error) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if session != c.session {
		return nil
	}
	c.cloud = connected
	if errors.Is(err, errPaused) {
		// The cloud was not asked, so this says nothing about the account.
		c.schedule.postpone(c.clock.Now().Add(cloud.RetryAfterOf(err)))
		return nil
	}
	c.schedule.finished(start, c.clock.Now(), err)
	_, rejected := errors.AsType[unrecognized](err)
	// A cloud that has been silent for as long as a call may take is no passing fault, and pools should go elsewhere.
	if err != nil && c.problem == nil && c.schedule.failures < stopAfterFailedLists && c.clock.Since(start) < callTimeout && cloud.KindOf(err) != cloud.Unauthorized && !rejected {
		// Work can continue, because whatever depends on an instance's absence waits for a good List call.
		return nil
	}

	var changed []string
	if err == nil {
		readiness.WithLabelValues(c.name).Set(1)
		changed = c.inventory.replace(c.settings.Installation, start, instances, c.traits.ListLag)
		for _, key := range changed {
			if op := c.operations[key]; op != nil && op.err == nil {
				op.notBefore = time.Time{}
			}
		}
	} else {
		readiness.WithLabelValues(c.name).Set(0)
	}
	before := c.problem
	c.problem = err
	if (before == nil) != (err == nil) || errors.Is(before, ErrConnecting) || (err != nil && cloud.KindOf(before) != cloud.KindOf(err)) {
		return []string{""}
	}
	return changed
}
