package lifecycle

import (
	"context"
	"strings"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// resume is what one step of Ensure tells the next.
type resume struct {
	id, task string
	// seen is the state that the last step saw. A server is started, or given up, only on the second
	// sight, since clouds show a new one as stopped or missing for a moment.
	seen v1beta1.InstanceState
}

func (r resume) String() string { return r.id + "|" + r.task + "|" + string(r.seen) }

func parseResume(token string) resume {
	id, rest, _ := strings.Cut(token, "|")
	task, seen, _ := strings.Cut(rest, "|")
	return resume{id, task, v1beta1.InstanceState(seen)}
}

// Ensure implements cloud.Cloud.
func (d *Driver[T]) Ensure(ctx context.Context, ref cloud.Ref, boot cloud.Boot) (cloud.Progress, error) {
	if ref.Observed != nil && ref.Observed.State == v1beta1.InstanceRunning {
		return cloud.Progress{Done: true, Instance: ref.Observed}, nil
	}
	last := parseResume(ref.Resume)
	if id := d.ID(ref); id != "" && id != last.id {
		last = resume{id: id}
	}
	if last.id != "" {
		server, err := d.parts.Get(ctx, last.id)
		if err != nil {
			return cloud.Progress{}, err
		}
		if server == nil {
			return d.missing(ctx, ref, last)
		}
		return d.advance(ctx, ref, *server, last)
	}

	found, err := d.find(ctx, ref)
	if err != nil {
		return cloud.Progress{}, err
	}
	if len(found) > 0 {
		return d.advance(ctx, ref, found[0], resume{id: found[0].ID})
	}
	server, err := d.parts.Create(ctx, ref, boot)
	if err != nil || server == nil {
		return cloud.Wait(d.poll, ""), err
	}
	server.Identity = ref.Identity
	return cloud.Progress{
		Done: server.State == v1beta1.InstanceRunning, Instance: &server.Instance,
		RetryAfter: d.poll, Resume: resume{id: server.ID, task: server.Task}.String(),
	}, nil
}

// advance takes a server that exists a step towards running.
func (d *Driver[T]) advance(ctx context.Context, ref cloud.Ref, server Server[T], last resume) (cloud.Progress, error) {
	var err error
	switch {
	case server.Broken != nil:
		d.broken.Store(ref.Key, brokenServer{server.ID, server.Broken})
		if server.State != v1beta1.InstanceTerminating {
			err = d.parts.Destroy(ctx, server)
		}
	case server.State == v1beta1.InstanceRunning:
		return cloud.Progress{Done: true, Instance: &server.Instance}, nil
	case server.State == v1beta1.InstanceStopped && last.seen == v1beta1.InstanceStopped && !server.Interrupted:
		err = d.parts.Restart(ctx, server)
		server.State = v1beta1.InstanceStarting
	}
	last.seen = server.State
	return cloud.Progress{Instance: &server.Instance, RetryAfter: d.poll, Resume: last.String()}, err
}

// missing decides what it means that a server which was created is not there.
func (d *Driver[T]) missing(ctx context.Context, ref cloud.Ref, last resume) (cloud.Progress, error) {
	if broken, ok := d.broken.Load(ref.Key); ok && broken.(brokenServer).id == last.id {
		return cloud.Progress{}, broken.(brokenServer).cause
	}
	if reporter, ok := d.parts.(FailureReporter); ok && last.task != "" {
		if err := reporter.Explain(ctx, last.task); err != nil {
			if kind := cloud.KindOf(err); kind == cloud.NoCapacity || kind == cloud.Quota {
				d.broken.Store(ref.Key, brokenServer{last.id, err})
			}
			return cloud.Progress{}, err
		}
	}
	if last.seen == v1beta1.InstanceGone {
		return cloud.Progress{}, cloud.Errorf(cloud.Gone, "the instance %s was destroyed before it was complete", last.id)
	}
	last.seen = v1beta1.InstanceGone
	return cloud.Wait(d.poll, last.String()), nil
}
