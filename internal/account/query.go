package account

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/redact"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// RefTo identifies a Machine's instance to its provider.
func RefTo(m *v1beta1.Machine, installation string) cloud.Ref {
	ref := cloud.Ref{
		Identity: cloud.Identity{Installation: installation, Key: m.Spec.Key, Namespace: m.Namespace, Machine: m.Name},
		Name:     m.Spec.InstanceName, ProviderID: cmp.Or(m.Spec.ProviderID, m.Status.ProviderID), Config: v1beta1.WithDefaults(&m.Spec.Provider),
	}
	if owner := metav1.GetControllerOfNoCopy(m); owner != nil {
		ref.Owner = owner.Name
	}
	return ref
}

// ConsoleOutput returns the end of what an instance has written to its console, without secrets.
func (c *Connection) ConsoleOutput(ctx context.Context, ref cloud.Ref) (string, error) {
	ref.Observed = c.Find(ref.Key, ref.ProviderID)
	var output []byte
	err := c.call(ctx, "consoleOutput", func(ctx context.Context, connected cloud.Cloud) (err error) {
		reader, ok := connected.(cloud.ConsoleReader)
		if !ok {
			return cloud.Errorf(cloud.InvalidConfig, "the provider %s cannot read an instance's console", c.providerName)
		}
		output, err = reader.ConsoleOutput(ctx, ref)
		return err
	})
	if len(output) >= cloud.MaxConsoleBytes {
		// The first line may begin in the middle of a secret.
		_, output, _ = bytes.Cut(output[len(output)-cloud.MaxConsoleBytes:], []byte("\n"))
	}
	c.mu.Lock()
	settings := c.settings
	c.mu.Unlock()
	return settings.withoutSecrets(redact.Text(string(output))), err
}

// Check looks up what a config names, and lists what it has found in order. It creates nothing.
func (c *Connection) Check(ctx context.Context, config *v1beta1.ProviderSpec) (checked []string, err error) {
	c.mu.Lock()
	ref := cloud.Ref{Identity: cloud.Identity{Installation: c.settings.Installation, Key: "check"}, Name: "remuda-check", Config: v1beta1.WithDefaults(config)}
	c.mu.Unlock()
	err = c.call(ctx, "check", func(ctx context.Context, connected cloud.Cloud) error {
		if _, err := connected.Shape(ctx, ref.Config); err != nil {
			return err
		}
		checked = []string{"login", "size"}
		checker, ok := connected.(cloud.Checker)
		if !ok {
			return nil
		}
		more, err := checker.Check(ctx, ref)
		checked = append(checked, more...)
		return err
	})
	return checked, err
}

// Sizes returns the cloud's catalogue by name, or nothing if it has no fixed sizes.
func (c *Connection) Sizes(ctx context.Context) (sizes []v1beta1.CloudSize, err error) {
	var shapes map[string]cloud.Shape
	err = c.call(ctx, "sizes", func(ctx context.Context, connected cloud.Cloud) (err error) {
		if catalogue, ok := connected.(cloud.Catalogue); ok {
			shapes, err = catalogue.Sizes(ctx)
		}
		return err
	})
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		if capacity := Capacity(shapes[name]); capacity != nil {
			sizes = append(sizes, v1beta1.CloudSize{Name: name, Capacity: capacity, Architecture: shapes[name].Architecture})
		}
	}
	return sizes, err
}
