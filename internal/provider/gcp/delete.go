package gcp

import (
	"context"

	"google.golang.org/api/compute/v1"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// protectedByUs is an instance's description. It speaks for the config once the instance is an orphan.
const protectedByUs = "Remuda has set deletion protection, and lifts it to delete the instance."

// Delete takes the instance out of its target pools, which would keep its name, and deletes it.
// Compute Engine removes its disks, its addresses and its place in instance groups.
func (p *project) Delete(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	m, err := p.locate(ref)
	if err != nil {
		// Neither a create nor an adoption got past the same check.
		return cloud.Progress{Done: true}, nil
	}
	progress, err := m.after(ctx, m.delete)
	if progress.Done {
		p.failed.Delete(ref.Key)
	}
	return progress, err
}

func (m *machine) delete(ctx context.Context) (cloud.Progress, error) {
	found, err := m.read(ctx)
	if err != nil || (found != nil && !m.ref.Owns(found.Labels)) {
		return cloud.Progress{Done: err == nil}, err
	}
	// An instance that was never complete has joined nothing, and its zone may not even exist.
	if m.ref.ProviderID != "" {
		if progress, err := m.setInPools(ctx, false); err != nil || !progress.Done {
			return progress, err
		}
	}
	if found == nil {
		return cloud.Progress{Done: true}, nil
	}
	return m.remove(ctx, found)
}

func (m *machine) remove(ctx context.Context, found *compute.Instance) (cloud.Progress, error) {
	// Protection that the config did not ask for is someone's veto, and the error shows it.
	if found.DeletionProtection && (m.spec.DeletionProtection || found.Description == protectedByUs) {
		return started(do(m.api.Instances.SetDeletionProtection(m.id, m.zone, m.name).DeletionProtection(false).Context(ctx)))
	}
	progress, err := started(do(m.api.Instances.Delete(m.id, m.zone, m.name).Context(ctx)))
	progress.RetryAfter = instancePoll
	return progress, err
}
