package lifecycle

import (
	"context"
	"slices"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Delete implements cloud.Cloud.
func (d *Driver[T]) Delete(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	doomed, survivors, err := d.sortOut(ctx, ref)
	if err != nil {
		return cloud.Progress{}, err
	}
	for _, server := range doomed {
		if server.State == v1beta1.InstanceTerminating {
			continue
		}
		if err := d.parts.Destroy(ctx, server); err != nil {
			return cloud.Progress{}, err
		}
	}
	// Servers are deleted faster than they are created.
	wait := cloud.Wait(d.poll/2, "")
	if len(doomed) > 0 {
		return wait, nil
	}
	if done, err := d.parts.DeleteDependents(ctx, ref, survivors); err != nil || !done {
		return wait, err
	}
	d.broken.Delete(ref.Key)
	return cloud.Progress{Done: true}, nil
}

// sortOut divides the servers with the Ref's key into those to delete and those to leave. It takes
// both a search and a direct read to say that a known server is gone, since either can be wrong.
func (d *Driver[T]) sortOut(ctx context.Context, ref cloud.Ref) (doomed, survivors []Server[T], err error) {
	found, err := d.find(ctx, ref)
	if err != nil {
		return nil, nil, err
	}
	id := d.ID(ref)
	if !slices.ContainsFunc(found, func(server Server[T]) bool { return server.ID == id }) {
		server, err := d.Current(ctx, ref)
		if err != nil {
			return nil, nil, err
		}
		if server != nil {
			found = append(found, *server)
		}
	}
	for _, server := range found {
		if ref.ProviderID == "" || server.ID == id {
			doomed = append(doomed, server)
		} else {
			survivors = append(survivors, server)
		}
	}
	return doomed, survivors, nil
}

func (d *Driver[T]) find(ctx context.Context, ref cloud.Ref) (found []Server[T], err error) {
	if finder, ok := d.parts.(NameFinder[T]); ok && ref.Name != "" {
		found, err = finder.FindNamed(ctx, ref.Name)
	} else {
		found, err = d.parts.Find(ctx, ref.Identity)
	}
	return slices.DeleteFunc(found, func(server Server[T]) bool { return !ref.Owns(server.Tags()) }), err
}

// RemoveDuplicate implements cloud.DuplicateRemover.
func (d *Driver[T]) RemoveDuplicate(ctx context.Context, ref cloud.Ref, duplicate cloud.Instance) error {
	server, err := d.Current(ctx, cloud.Ref{Identity: ref.Identity, Observed: &duplicate})
	if err != nil || server == nil || server.State == v1beta1.InstanceTerminating {
		return err
	}
	return d.parts.Destroy(ctx, *server)
}
