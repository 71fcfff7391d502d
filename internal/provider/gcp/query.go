package gcp

import (
	"cmp"
	"context"
	"fmt"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// ConsoleOutput implements cloud.ConsoleReader.
func (p *project) ConsoleOutput(ctx context.Context, ref cloud.Ref) ([]byte, error) {
	m, err := p.locate(ref)
	if err != nil {
		return nil, err
	}
	if found, err := m.read(ctx); err != nil {
		return nil, err
	} else if found == nil || !ref.Owns(found.Labels) {
		return nil, fmt.Errorf("there is no instance with the key %s", ref.Key)
	}
	// A negative start counts from the end.
	reply, err := do(p.api.Instances.GetSerialPortOutput(p.id, m.zone, m.name).Start(-cloud.MaxConsoleBytes).Context(ctx))
	if err != nil {
		return nil, err
	}
	return []byte(reply.Contents), nil
}

// Check implements cloud.Checker. It leaves out what the credential may use but not read.
func (p *project) Check(ctx context.Context, ref cloud.Ref) (checked []string, _ error) {
	m, err := p.locate(ref)
	if err != nil {
		return nil, err
	}
	for _, wanted := range []struct {
		what string
		read func(context.Context) error
	}{{"image", m.readImage}, {"network", m.readNetworks}} {
		switch err := wanted.read(ctx); {
		case err == nil:
			checked = append(checked, wanted.what)
		case cloud.KindOf(err) != cloud.Unauthorized:
			return checked, rejection(fmt.Errorf("reading the %s: %w", wanted.what, err))
		}
	}
	return checked, nil
}

func (m *machine) readNetworks(ctx context.Context) (err error) {
	for _, nic := range m.spec.NetworkInterfaces {
		if owner := cmp.Or(nic.Project, m.id); nic.Subnetwork != "" {
			_, err = do(m.api.Subnetworks.Get(owner, regionOf(m.zone), nic.Subnetwork).Context(ctx))
		} else {
			_, err = do(m.api.Networks.Get(owner, cmp.Or(nic.Network, "default")).Context(ctx))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
