// Package lifecycle implements the contract's rules about ownership, retries and disappearance once, for the
// clouds in which one call creates an instance. A provider supplies its cloud's Client, and embeds the Driver.
package lifecycle

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// Server is an instance, with the cloud's own record of it.
type Server[T any] struct {
	cloud.Instance
	Native T
	// Broken is a NoCapacity or Quota error if the cloud has given up building the server.
	Broken error
	// Blind is why the server's addresses could not be read.
	Blind error
	// Task is the cloud's handle for the create, for a FailureReporter.
	Task string
}

// Client are a cloud's basic calls. None waits for a task.
type Client[T any] interface {
	// Get returns a server, whoever owns it, or nil if the cloud says that there is none.
	Get(ctx context.Context, id string) (*Server[T], error)
	// Find returns the servers that List calls show with the identity's key, and maybe others.
	Find(context.Context, cloud.Identity) ([]Server[T], error)
	// Create asks for a server, and makes no further call once it has. It returns nil while something
	// that has to come first is not ready.
	Create(context.Context, cloud.Ref, cloud.Boot) (*Server[T], error)
	// Destroy asks for a server's removal. It is no error if the server is gone.
	Destroy(context.Context, Server[T]) error
	// DeleteDependents removes the Ref's dependent resources after its server is gone. Survivors are copies with the
	// same key, which keep what they use.
	DeleteDependents(ctx context.Context, ref cloud.Ref, survivors []Server[T]) (done bool, err error)
	// Tag gives a server the Ref's identity, and keeps its other tags. An empty identity takes the server's away.
	Tag(context.Context, cloud.Ref, Server[T]) error
	// Restart resets a server, or starts it if it is stopped.
	Restart(context.Context, Server[T]) error
}

// NameFinder is Parts for a cloud that has unique names, and can search by name but not by key.
type NameFinder[T any] interface {
	// FindNamed takes the place of Find.
	FindNamed(ctx context.Context, name string) ([]Server[T], error)
}

// FailureReporter is Parts for a cloud that removes a server whose create fails.
type FailureReporter interface {
	// Explain returns a NoCapacity or Quota error if that is why a Server.Task failed.
	Explain(ctx context.Context, task string) error
}

// Driver are Ensure, Delete, Adopt, Release, Reboot and RemoveDuplicate.
type Driver[T any] struct {
	parts Client[T]
	idOf  func(providerID string) string
	poll  time.Duration
	// broken maps a key to its last brokenServer. A List call may show that server for a while after
	// its removal, and its absence is then no sign that a good instance vanished.
	broken sync.Map
}

type brokenServer struct {
	id    string
	cause error
}

// New returns the steps over a cloud's parts. idOf returns "" for a providerID that is not this cloud's.
// poll is the time between looks at a server that is being built.
func New[T any](parts Client[T], idOf func(providerID string) string, poll time.Duration) *Driver[T] {
	return &Driver[T]{parts: parts, idOf: idOf, poll: poll}
}

// IDAfter returns an idOf for providerIDs that are a prefix and then an ID that is valid.
func IDAfter(prefix string, valid func(id string) bool) func(string) string {
	return func(providerID string) string {
		if id, ok := strings.CutPrefix(providerID, prefix); ok && valid(id) {
			return id
		}
		return ""
	}
}

// IsNumber reports whether an ID is a decimal number.
func IsNumber(id string) bool {
	return id != "" && len(id) < 19 && strings.Trim(id, "0123456789") == ""
}

// ID returns the ID of the Ref's instance, or "" if it is not known.
func (d *Driver[T]) ID(ref cloud.Ref) string {
	if ref.ProviderID == "" && ref.Observed != nil {
		return ref.Observed.ID
	}
	return d.idOf(ref.ProviderID)
}

// Current reads the Ref's instance. It returns nil if that is unknown, gone or someone else's.
func (d *Driver[T]) Current(ctx context.Context, ref cloud.Ref) (*Server[T], error) {
	id := d.ID(ref)
	if id == "" {
		return nil, nil
	}
	server, err := d.parts.Get(ctx, id)
	if err != nil || server == nil || !ref.Owns(server.Tags()) {
		return nil, err
	}
	return server, nil
}

// Existing is Current for an instance that has to be there.
func (d *Driver[T]) Existing(ctx context.Context, ref cloud.Ref) (*Server[T], error) {
	server, err := d.Current(ctx, ref)
	if err == nil && server == nil {
		err = fmt.Errorf("the cloud has no instance %s with this Machine's tags", ref.ProviderID)
	}
	return server, err
}

// FindInstance implements cloud.Finder.
func (d *Driver[T]) FindInstance(ctx context.Context, ref cloud.Ref) (*cloud.Instance, error) {
	server, err := d.Current(ctx, ref)
	if server == nil {
		return nil, err
	}
	return &server.Instance, nil
}

// Reboot implements cloud.Rebooter.
func (d *Driver[T]) Reboot(ctx context.Context, ref cloud.Ref) error {
	server, err := d.Existing(ctx, ref)
	if err != nil {
		return err
	}
	return d.parts.Restart(ctx, *server)
}

// Adopt implements cloud.Adopter.
func (d *Driver[T]) Adopt(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	id := d.idOf(ref.ProviderID)
	if id == "" {
		return cloud.Progress{}, cloud.Errorf(cloud.InvalidConfig, "%q is not a providerID of this cloud", ref.ProviderID)
	}
	server, err := d.parts.Get(ctx, id)
	switch {
	case err != nil:
		return cloud.Progress{}, err
	case server == nil:
		return cloud.Progress{}, cloud.Errorf(cloud.InvalidConfig, "the account has no instance %s", ref.ProviderID)
	case server.Key != "" && server.Key != ref.Key:
		return cloud.Progress{}, cloud.Errorf(cloud.InvalidConfig, "%s carries another Machine's key, %s", ref.ProviderID, server.Key)
	}
	if err := d.parts.Tag(ctx, ref, *server); err != nil {
		return cloud.Progress{}, err
	}
	server.Identity = ref.Identity
	return cloud.Progress{Done: true, Instance: &server.Instance}, nil
}

// Release implements cloud.Releaser.
func (d *Driver[T]) Release(ctx context.Context, ref cloud.Ref, _ bool) (cloud.Progress, error) {
	server, err := d.Current(ctx, ref)
	if server != nil {
		ref.Identity = cloud.Identity{}
		err = d.parts.Tag(ctx, ref, *server)
	}
	return cloud.Progress{Done: err == nil}, err
}

// Instances returns those of the servers that belong to an installation.
func Instances[T any](servers []Server[T], filter cloud.Filter) []cloud.Instance {
	var instances []cloud.Instance
	for _, server := range servers {
		if server.Installation == filter.Installation && server.Key != "" {
			instances = append(instances, server.Instance)
		}
	}
	return instances
}
