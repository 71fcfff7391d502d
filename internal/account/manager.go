// Package account keeps one connection for each cloud account. A connection has what every provider
// needs and none should write: the rate limit, the shared inventory, the cap on creates in flight,
// back-off, and the caution that keeps an unanswered create from being sent twice.
package account

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Options are what a Manager is created from.
type Options struct {
	Providers map[string]cloud.Provider
	Clock     clock.Clock
	// Leading reports whether this process still has its lease. No cloud is called while it is false.
	Leading func() bool
	// IdentityToken mints tokens for accounts that select workload identity.
	IdentityToken func(ctx context.Context, audience string) (string, error)
	// Hosts returns an account's Host objects.
	Hosts func(account string) cloud.Hosts
}

// Listener is told of a change to the instance with a key, or, with an empty key, to the account as a whole.
type Listener func(account, key string)

// Manager contains the connections.
type Manager struct {
	options   Options
	listeners []Listener
	running   sync.WaitGroup

	mu          sync.RWMutex
	connections map[string]*Connection
}

// NewManager returns a Manager without connections.
func NewManager(options Options) *Manager {
	return &Manager{options: options, connections: map[string]*Connection{}}
}

// Listen adds a listener, which must not block. Call it before the first Configure.
func (m *Manager) Listen(listener Listener) { m.listeners = append(m.listeners, listener) }

// OutOfTree reports whether the Manager has only out-of-tree providers, and so runs beside the stock
// controller-manager.
func (m *Manager) OutOfTree() bool {
	for name := range m.options.Providers {
		if !v1beta1.IsOutOfTree(name) {
			return false
		}
	}
	return true
}

// Serves reports whether this process answers for a provider. The stock controller-manager answers for
// built-in providers that it was built without too, so that their objects say so.
func (m *Manager) Serves(provider string) bool {
	_, linked := m.options.Providers[provider]
	return linked || (!v1beta1.IsOutOfTree(provider) && !m.OutOfTree())
}

// NormalizeProviderID maps all spellings of a providerID to one. A provider that panics leaves it as it is.
func (m *Manager) NormalizeProviderID(id string) string {
	for name, provider := range m.options.Providers {
		normalizer, ok := provider.(cloud.IDNormalizer)
		if !ok {
			continue
		}
		err := cloud.Guard(func() error {
			id = normalizer.NormalizeProviderID(id)
			return nil
		})
		if panicked, ok := errors.AsType[*cloud.PanicError](err); ok {
			providerCalls.WithLabelValues("", "normalizeProviderID", resultPanic).Inc()
			klog.Background().Error(err, "Observed a panic", "provider", name, "providerID", id, "stack", string(panicked.Stack))
		}
	}
	return id
}

// Configure starts the account's connection, or gives it new settings. The connection ends with the context.
func (m *Manager) Configure(ctx context.Context, settings Settings) *Connection {
	m.mu.Lock()
	defer m.mu.Unlock()
	connection := m.connections[settings.Name]
	if connection != nil && connection.providerName != settings.Spec.Provider {
		connection.stop()
		connection = nil
	}
	if connection != nil {
		connection.configure(settings)
		return connection
	}

	connection = newConnection(ctx, m, settings)
	ctx, connection.stop = context.WithCancel(ctx)
	m.connections[settings.Name] = connection
	m.running.Go(func() {
		connection.run(ctx)
		m.mu.RLock()
		defer m.mu.RUnlock()
		if successor := m.connections[settings.Name]; successor == nil || successor == connection {
			forgetMetrics(settings.Name)
		}
	})
	return connection
}

// Remove ends an account's connection, and then drops its metrics.
func (m *Manager) Remove(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if connection := m.connections[name]; connection != nil {
		connection.stop()
		delete(m.connections, name)
	}
}

// Wait returns when all connections have ended and logged out.
func (m *Manager) Wait() { m.running.Wait() }

// Connection returns an account's connection, or nil.
func (m *Manager) Connection(name string) *Connection {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.connections[name]
}

// Shape returns the size of an instance. Answers are cached, and an account that is down fails at once.
// So that a slow account keeps only one of the workers that accounts share, the others get ErrBusy, and their free,
// which must not block, is called when they can try again.
func (m *Manager) Shape(ctx context.Context, account string, config *v1beta1.ProviderSpec, free func()) (cloud.Shape, error) {
	connection := m.Connection(account)
	if connection == nil {
		return cloud.Shape{}, fmt.Errorf("CloudAccount %q does not exist, or is not connected yet", account)
	}
	return connection.tryShape(ctx, config, free)
}

// Instances returns the latest inventory of an account, or nothing if this manager has no connection to it.
func (m *Manager) Instances(account string) (instances []cloud.Instance) {
	if connection := m.Connection(account); connection != nil {
		instances, _ = connection.Instances()
	}
	return instances
}

func (m *Manager) notify(account string, keys ...string) {
	for _, listener := range m.listeners {
		for _, key := range keys {
			listener(account, key)
		}
	}
}
