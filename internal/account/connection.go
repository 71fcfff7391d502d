package account

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/remuda-io/remuda/pkg/cloud"
)

const (
	callTimeout   = 90 * time.Second
	listTimeout   = 5 * time.Minute
	logoutTimeout = 5 * time.Second
)

// ErrConnecting is a connection's problem until its first listing has succeeded or failed.
var ErrConnecting = errors.New("the account is connecting")

// Connection serves all the Machines of one account.
type Connection struct {
	pool         *Manager
	name         string
	providerName string
	provider     cloud.Provider
	clock        clock.Clock
	throttle     *throttle
	stop         context.CancelFunc
	// wake makes the loop work out again when the next listing is due.
	wake   chan struct{}
	shapes shapeCache

	mu       sync.Mutex
	settings Settings
	traits   cloud.Traits
	// session counts the changes of settings that need a new login. abort ends the listing in progress.
	session int
	abort   context.CancelFunc
	cloud   cloud.Cloud
	// problem is why the last login or listing failed. While there is one, every call fails at once.
	problem       error
	schedule      schedule
	inventory     inventory
	operations    map[string]*operation
	createLimiter createLimiter
}

func newConnection(pool *Manager, settings Settings) *Connection {
	provider := pool.options.Providers[settings.Spec.Provider]
	traits := settings.traits(provider)
	limiter := rate.NewLimiter(rate.Limit(traits.RequestsPerMinute)/60, traits.Burst)
	return &Connection{
		pool: pool, name: settings.Name, providerName: settings.Spec.Provider, provider: provider,
		clock:    pool.options.Clock,
		throttle: &throttle{account: settings.Name, clock: pool.options.Clock, leading: pool.options.Leading, limiter: limiter},
		wake:     make(chan struct{}, 1),
		settings: settings, traits: traits, problem: ErrConnecting, abort: func() {},
		inventory: newInventory(), operations: map[string]*operation{}, createLimiter: newSlots(),
	}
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
	c.settings, c.traits = settings, settings.traits(c.provider)
	c.throttle.setLimit(c.traits)
	admitted := c.createLimiter.fill(c.traits.MaxCreatesInFlight)
	c.mu.Unlock()
	c.pool.notify(c.name, admitted...)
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

// Refresh asks for one listing as soon as the busy interval allows.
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
	defer func() {
		current.close(ctx)
		readiness.DeleteLabelValues(c.name)
	}()
	for c.untilListingIsDue(ctx) {
		c.list(ctx, &current)
	}
}

func (c *Connection) untilListingIsDue(ctx context.Context) bool {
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

// login is a Cloud, with the session of the settings from which it was made.
type login struct {
	session   int
	cloud     cloud.Cloud
	transport *http.Transport
}

func (l *login) close(ctx context.Context) {
	if closer, ok := l.cloud.(cloud.Closer); ok {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), logoutTimeout)
		defer cancel()
		_ = closer.Close(ctx) // a session that cannot be ended expires
	}
	if l.transport != nil {
		l.transport.CloseIdleConnections()
	}
	*l = login{}
}

func (c *Connection) list(ctx context.Context, current *login) {
	listing, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	c.mu.Lock()
	settings, session := c.settings, c.session
	c.abort, c.schedule.wanted = cancel, false
	c.mu.Unlock()

	var err error
	if current.cloud == nil || current.session != session {
		current.close(ctx)
		current.session = session
		err = c.connect(listing, settings, current)
	}
	start := c.clock.Now()
	var instances []cloud.Instance
	if err == nil {
		instances, err = current.cloud.List(listing, cloud.Filter{Installation: settings.Installation})
		err = c.record("list", settings, err)
	}
	if ctx.Err() != nil {
		return
	}
	if changed := c.listed(session, current.cloud, start, instances, err); len(changed) > 0 {
		if err != nil {
			klog.FromContext(ctx).Info("A cloud account is not usable", "account", c.name, "cause", err)
		}
		c.pool.notify(c.name, changed...)
	}
}

func (c *Connection) connect(ctx context.Context, settings Settings, into *login) error {
	switch {
	case settings.Unusable != nil:
		return settings.Unusable
	case c.provider == nil:
		return cloud.Errorf(cloud.InvalidConfig, "this controller-manager was built without the provider %s", c.providerName)
	}
	config, err := settings.tlsConfig()
	if err != nil {
		return err
	}
	if into.transport, err = newTransport(config, settings.Spec.ProxyURL); err != nil {
		return err
	}
	account := cloud.Account{
		Name: c.name, Endpoint: settings.Spec.Endpoint, Region: settings.Spec.Region, Project: settings.Spec.Project,
		ServiceEndpoints: map[string]string{}, Secret: settings.Secret,
		HTTP: &http.Client{Transport: c.throttle.meter(into.transport), CheckRedirect: refuseForeignRedirect, Timeout: callTimeout},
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
		account.WorkloadIdentity, account.IdentityToken = identity, c.pool.options.IdentityToken
	}
	if hosts := c.pool.options.Hosts; hosts != nil {
		account.Hosts = hosts(c.name)
	}
	connected, err := c.provider.Connect(ctx, account)
	if err == nil {
		into.cloud = connected
	}
	return c.record("connect", settings, err)
}

// listed takes in the outcome of a listing, and returns the keys of which listeners must be told.
func (c *Connection) listed(session int, connected cloud.Cloud, start time.Time, instances []cloud.Instance, err error) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if session != c.session {
		return nil
	}
	c.cloud = connected
	c.schedule.finished(start, c.clock.Now(), err)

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

// record counts a call to the provider, obeys its throttling, and returns its error without secrets.
func (c *Connection) record(operation string, settings Settings, err error) error {
	result := "OK"
	if err != nil {
		result = string(cloud.KindOf(err))
		if cloud.KindOf(err) == cloud.Throttled && c.throttle.closed() == nil {
			c.throttle.pause(cloud.RetryAfterOf(err))
		}
	}
	providerCalls.WithLabelValues(c.name, operation, result).Inc()
	return settings.scrub(err)
}

// call runs one call to the provider, unless the account is known to be unusable.
func (c *Connection) call(ctx context.Context, operation string, call func(context.Context, cloud.Cloud) error) error {
	c.mu.Lock()
	connected, settings, problem := c.cloud, c.settings, c.problem
	c.mu.Unlock()
	if problem != nil {
		// The account's trouble is never a verdict on one Machine's config.
		return &unavailable{problem}
	}
	if err := c.throttle.closed(); err != nil {
		return &unavailable{err}
	}

	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := c.record(operation, settings, call(ctx, connected))
	if err != nil && cloud.KindOf(err) == cloud.Unauthorized {
		c.Refresh() // if the password has gone bad, the listing finds out, and stops all other calls
	}
	return err
}

// unavailable is the error of a call that was never made.
type unavailable struct{ cause error }

func (u *unavailable) Error() string { return u.cause.Error() }

// Unwrap exposes only the kinds that mean the same for an account as for an instance.
func (u *unavailable) Unwrap() error {
	if kind := cloud.KindOf(u.cause); kind == cloud.Throttled || kind == cloud.Unauthorized || errors.Is(u.cause, ErrConnecting) {
		return u.cause
	}
	return nil
}

// NotAttempted reports whether a call failed before it was made.
func NotAttempted(err error) bool {
	_, ok := errors.AsType[*unavailable](err)
	return ok
}
