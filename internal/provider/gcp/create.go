package gcp

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// resumeMissed says that an instance which was created was not found, once.
const resumeMissed = "missed"

func (p *project) Ensure(ctx context.Context, ref cloud.Ref, boot cloud.Boot) (cloud.Progress, error) {
	if ref.Observed != nil && ref.Observed.State == v1beta1.InstanceRunning {
		return cloud.Progress{Done: true, Instance: ref.Observed}, nil
	}
	m, err := p.locate(ref)
	if err != nil {
		return cloud.Progress{}, err
	}
	// The operation is read first: if it has ended, the instance that is read next shows its outcome.
	operation, err := m.lastOperation(ctx)
	if err != nil {
		return cloud.Progress{}, err
	}
	if operation != nil && operation.Status != "DONE" {
		return cloud.Wait(instancePoll, ref.Resume), nil
	}
	found, err := m.read(ctx)
	switch {
	case err != nil:
		return cloud.Progress{}, err
	case found != nil:
		return m.follow(ctx, found, operation)
	case operation != nil && errorOf(operation) != nil:
		m.failed.Store(ref.Key, operation.Name)
		return cloud.Progress{}, rejection(errorOf(operation))
	case ref.Resume == resumeMissed:
		return cloud.Progress{}, cloud.Errorf(cloud.Gone, "the instance %s was deleted before it was complete", m.name)
	case operation != nil, ref.Observed != nil:
		return cloud.Wait(instancePoll, resumeMissed), nil
	}

	if err := m.checkDelivery(); err != nil {
		return cloud.Progress{}, err
	}
	operation, err = do(m.api.Instances.Insert(m.id, m.zone, m.instanceRequest(boot)).RequestId(m.requestID()).Context(ctx))
	if hasReason(err, "alreadyExists") {
		// The next read shows whose it is, unless it is a disk that has the name.
		return cloud.Progress{}, fmt.Errorf("the name is taken: %w", err)
	}
	progress, err := started(operation, rejection(err))
	progress.RetryAfter = instancePoll
	return progress, err
}

// requestID is the same for every repeat of one attempt, which gets the first one's operation back. An
// attempt after a failure needs another, or it would get the failure back.
func (m *machine) requestID() string {
	if failed, ok := m.failed.Load(m.ref.Key); ok {
		return m.ref.UUID(fmt.Sprint("insert after ", failed, " in ", m.epoch))
	}
	return m.ref.UUID("insert")
}

func (m *machine) follow(ctx context.Context, found *compute.Instance, insert *compute.Operation) (cloud.Progress, error) {
	if !m.ref.Owns(found.Labels) {
		return cloud.Progress{}, cloud.Errorf(cloud.InvalidConfig, "the instance %s in %s is not this Machine's", m.name, m.zone)
	}
	instance := m.convert(found)
	if instance.State == v1beta1.InstanceRunning || (instance.State == v1beta1.InstanceStopped && found.LastStartTimestamp != "") {
		return cloud.Progress{Done: true, Instance: instance}, nil
	}
	// Compute Engine takes back an instance that it could not start. Should one stay, it must be deleted before the
	// failure is reported.
	if instance.State == v1beta1.InstanceStopped && insert != nil && errorOf(insert) != nil {
		if _, err := m.remove(ctx, found); err != nil {
			return cloud.Progress{}, err
		}
	}
	return cloud.Progress{Instance: instance, RetryAfter: instancePoll, Resume: strings.TrimPrefix(m.ref.Resume, resumeMissed)}, nil
}

// Adopt labels the instance. Its disks are deleted with it or stay, as their own auto-delete settings say.
func (p *project) Adopt(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	m, err := p.locate(ref)
	if err != nil {
		return cloud.Progress{}, err
	}
	return m.after(ctx, func(ctx context.Context) (cloud.Progress, error) {
		found, err := m.read(ctx)
		switch {
		case err != nil:
			return cloud.Progress{}, err
		case found == nil:
			return cloud.Progress{}, cloud.Errorf(cloud.InvalidConfig, "there is no instance %s in %s", m.name, m.zone)
		case ref.Owns(found.Labels):
			return cloud.Progress{Done: true, Instance: m.convert(found)}, nil
		case found.Labels[cloud.TagKey] != "":
			return cloud.Progress{}, cloud.Errorf(cloud.InvalidConfig, "the instance %s carries the key of another Machine", m.name)
		}
		request := &compute.InstancesSetLabelsRequest{Labels: m.labels(found.Labels), LabelFingerprint: found.LabelFingerprint}
		return started(do(m.api.Instances.SetLabels(m.id, m.zone, m.name, request).Context(ctx)))
	})
}

// Release implements cloud.Releaser.
func (p *project) Release(ctx context.Context, ref cloud.Ref, _ bool) (cloud.Progress, error) {
	m, err := p.locate(ref)
	if err != nil {
		return cloud.Progress{}, err
	}
	return m.after(ctx, func(ctx context.Context) (cloud.Progress, error) {
		found, err := m.read(ctx)
		if err != nil || found == nil || !ref.Owns(found.Labels) {
			return cloud.Progress{Done: err == nil}, err
		}
		for _, key := range cloud.TagKeys() {
			delete(found.Labels, key)
		}
		request := &compute.InstancesSetLabelsRequest{Labels: found.Labels, LabelFingerprint: found.LabelFingerprint}
		return started(do(m.api.Instances.SetLabels(m.id, m.zone, m.name, request).Context(ctx)))
	})
}

// labels adds the Machine's identity to others.
func (m *machine) labels(others ...map[string]string) map[string]string {
	labels := map[string]string{}
	for _, other := range others {
		maps.Copy(labels, other)
	}
	for key, value := range m.ref.Tags() {
		labels[key] = strings.ToLower(lifecycle.Fit(value, 63))
	}
	return labels
}

func (p *project) Reboot(ctx context.Context, ref cloud.Ref) error {
	m, err := p.locate(ref)
	if err != nil {
		return err
	}
	found, err := m.read(ctx)
	switch {
	case err != nil:
	case found == nil || !ref.Owns(found.Labels):
		err = fmt.Errorf("there is no instance with the key %s", ref.Key)
	case found.Status == "SUSPENDED":
		_, err = do(p.api.Instances.Resume(p.id, m.zone, m.name).Context(ctx))
	case states[found.Status] == v1beta1.InstanceStopped:
		_, err = do(p.api.Instances.Start(p.id, m.zone, m.name).Context(ctx))
	default:
		_, err = do(p.api.Instances.Reset(p.id, m.zone, m.name).Context(ctx))
	}
	return err
}
