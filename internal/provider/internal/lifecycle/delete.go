package lifecycle

import (
	"context"
	"slices"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Delete implements cloud.Cloud.
func (s *Driver[T]) Delete(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	doomed, survivors, err := s.sortOut(ctx, ref)
	if err != nil {
		return cloud.Progress{}, err
	}
	for _, server := range doomed {
		if server.State == v1beta1.InstanceTerminating {
			continue
		}
		if err := s.parts.Destroy(ctx, server); err != nil {
			return cloud.Progress{}, err
		}
	}
	// Servers are deleted faster than they are created.
	wait := cloud.Wait(s.poll/2, "")
	if len(doomed) > 0 {
		return wait, nil
	}
	if done, err := s.parts.DeleteDependents(ctx, ref, survivors); err != nil || !done {
		return wait, err
	}
	s.broken.Delete(ref.Key)
	return cloud.Progress{Done: true}, nil
}

// sortOut divides the servers with the Ref's key into those to delete and those to leave. It takes
// both a search and a direct read to say that a known server is gone, since either can be wrong.
func (s *Driver[T]) sortOut(ctx context.Context, ref cloud.Ref) (doomed, survivors []Server[T], err error) {
	found, err := s.find(ctx, ref)
	if err != nil {
		return nil, nil, err
	}
	id := s.ID(ref)
	if !slices.ContainsFunc(found, func(server Server[T]) bool { return server.ID == id }) {
		server, err := s.Current(ctx, ref)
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

func (s *Driver[T]) find(ctx context.Context, ref cloud.Ref) (found []Server[T], err error) {
	if finder, ok := s.parts.(NameFinder[T]); ok && ref.Name != "" {
		found, err = finder.FindNamed(ctx, ref.Name)
	} else {
		found, err = s.parts.Find(ctx, ref.Identity)
	}
	return slices.DeleteFunc(found, func(server Server[T]) bool { return !ref.Owns(server.Tags()) }), err
}

// RemoveDuplicate implements cloud.DuplicateRemover.
func (s *Driver[T]) RemoveDuplicate(ctx context.Context, ref cloud.Ref, duplicate cloud.Instance) error {
	server, err := s.Current(ctx, cloud.Ref{Identity: ref.Identity, Observed: &duplicate})
	if err != nil || server == nil || server.State == v1beta1.InstanceTerminating {
		return err
	}
	return s.parts.Destroy(ctx, *server)
}
