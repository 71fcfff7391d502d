package simulated

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// Control sets how a Server behaves for one account, and acts on it behind Remuda's back. Its methods
// take an instance's ID or its providerID.
type Control struct {
	client  client
	account string
}

// NewControl returns the control of a CloudAccount, which need not exist yet, at a Server's URL.
func NewControl(endpoint, account string) *Control {
	return &Control{client{http.DefaultClient, strings.TrimSuffix(endpoint, "/") + "/control/" + url.PathEscape(account)}, account}
}

func (c *Control) call(ctx context.Context, method, path string, body, result any) error {
	return c.client.call(ctx, "", method, path, body, result)
}

func (c *Control) path(id string) string {
	return instancePath(strings.TrimPrefix(id, providerIDPrefix(c.account)))
}

// Set replaces all of the account's settings.
func (c *Control) Set(ctx context.Context, settings Settings) error {
	return c.call(ctx, http.MethodPut, "/settings", settings, nil)
}

// Settings returns the account's settings.
func (c *Control) Settings(ctx context.Context) (settings Settings, err error) {
	err = c.call(ctx, http.MethodGet, "/settings", nil, &settings)
	return settings, err
}

// ExpireLogins ends the account's sessions. A new Password takes effect only then.
func (c *Control) ExpireLogins(ctx context.Context) error {
	return c.call(ctx, http.MethodPost, "/logout", nil, nil)
}

// Instances returns what exists, whatever List calls show.
func (c *Control) Instances(ctx context.Context) (instances []Instance, err error) {
	err = c.call(ctx, http.MethodGet, "/instances", nil, &instances)
	return instances, err
}

// Events returns all that has happened to the account's instances, oldest first.
func (c *Control) Events(ctx context.Context) (events []Event, err error) {
	err = c.call(ctx, http.MethodGet, "/events", nil, &events)
	return events, err
}

// Calls counts the provider's calls since the server started, rejected ones included, by name: login,
// list, find, get, create, delete, reboot, tag, balance, console and image. Those that a Dead account left unanswered
// until the caller gave up also count as abandoned.
func (c *Control) Calls(ctx context.Context) (calls map[string]int, err error) {
	err = c.call(ctx, http.MethodGet, "/calls", nil, &calls)
	return calls, err
}

// UserData returns what an instance was created with.
func (c *Control) UserData(ctx context.Context, id string) (data []byte, err error) {
	err = c.call(ctx, http.MethodGet, c.path(id)+"/userdata", nil, &data)
	return data, err
}

// Plant creates a running instance, with whatever name and tags it is given: a stranger's, an orphan or a clone.
func (c *Control) Plant(ctx context.Context, instance Instance, userData []byte) (planted Instance, err error) {
	err = c.call(ctx, http.MethodPost, "/instances", createRequest{instance, userData}, &planted)
	return planted, err
}

// SetAddresses replaces an instance's addresses.
func (c *Control) SetAddresses(ctx context.Context, id string, addresses []corev1.NodeAddress) error {
	return c.call(ctx, http.MethodPut, c.path(id)+"/addresses", addresses, nil)
}

// SetState makes an instance Stopped, Unknown or Running.
func (c *Control) SetState(ctx context.Context, id string, state v1beta1.InstanceState) error {
	return c.call(ctx, http.MethodPut, c.path(id)+"/state", state, nil)
}

// WriteConsole adds to an instance's console output.
func (c *Control) WriteConsole(ctx context.Context, id, text string) error {
	return c.call(ctx, http.MethodPost, c.path(id)+"/console", text, nil)
}

// Interrupt announces that the cloud will take an instance back. It runs on until it is destroyed.
func (c *Control) Interrupt(ctx context.Context, id string) error {
	return c.call(ctx, http.MethodPost, c.path(id)+"/interrupt", nil, nil)
}

// Destroy removes an instance at once.
func (c *Control) Destroy(ctx context.Context, id string) error {
	return c.call(ctx, http.MethodDelete, c.path(id), nil, nil)
}
