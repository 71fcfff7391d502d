// Package hostclaim is what the providers whose instances are Hosts share: claiming one without a
// race, finding it again, and describing it.
package hostclaim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// maxTries bounds the time that one step spends on hosts that do not answer.
const maxTries = 3

// Claims are the claims of one provider on one account's Hosts.
type Claims struct {
	Provider string
	Hosts    cloud.Hosts
}

// Find returns the Host that a Machine has claimed, or nil.
func (c Claims) Find(ctx context.Context, ref cloud.Ref) (*v1beta1.Host, error) {
	hosts, err := c.Hosts.List(ctx)
	return c.held(hosts, ref), err
}

func (c Claims) held(hosts []v1beta1.Host, ref cloud.Ref) *v1beta1.Host {
	for i, host := range hosts {
		claim := host.Status.Claim
		if claim != nil && claim.Installation == ref.Installation && claim.Key == ref.Key &&
			(ref.ProviderID == "" || ref.ProviderID == cloud.HostProviderID(c.Provider, host.Name, ref.Key)) {
			return &hosts[i]
		}
	}
	return nil
}

// Acquire returns the Host that a Machine has claimed, claiming one if it has none. A Host is claimed only
// after verify has passed it, so that a Machine is never tied to one that cannot be reached.
func (c Claims) Acquire(ctx context.Context, ref cloud.Ref, selector *metav1.LabelSelector, verify func(*v1beta1.Host) error) (*v1beta1.Host, error) {
	hosts, err := c.Hosts.List(ctx)
	if err != nil {
		return nil, err
	}
	if host := c.held(hosts, ref); host != nil {
		return host, nil
	}
	if ref.Observed != nil {
		return nil, cloud.Errorf(cloud.Gone, "the claim on the Host %s was removed", ref.Observed.ID)
	}
	if hosts, err = matching(hosts, selector); err != nil {
		return nil, err
	}
	total := len(hosts)
	free := slices.DeleteFunc(hosts, func(host v1beta1.Host) bool {
		return host.Status.Claim != nil || host.Spec.Unclaimable || host.DeletionTimestamp != nil
	})
	unclaimed := len(free)
	free = slices.DeleteFunc(free, func(host v1beta1.Host) bool { return host.Status.UsedBy != "" && host.Status.UsedBy != ref.Namespace })
	if len(free) == 0 && unclaimed > 0 {
		return nil, cloud.Errorf(cloud.NoCapacity, "no Host is free: the %d that are unclaimed were used by other namespaces; an administrator must wipe one, and remove its status.usedBy", unclaimed)
	}
	if len(free) == 0 {
		return nil, cloud.Errorf(cloud.NoCapacity, "no Host is free: %d of the account's match, and each is claimed, unclaimable or already a Node; add a Host, or delete a Machine", total)
	}
	// In a fixed order all Machines would race for one Host, and a broken one would stop them all.
	rand.Shuffle(len(free), func(i, j int) { free[i], free[j] = free[j], free[i] })
	claim := &v1beta1.HostClaim{Installation: ref.Installation, Key: ref.Key, Machine: ref.Namespace + "/" + ref.Machine, InstanceName: ref.Name}
	for i := range free[:min(len(free), maxTries)] {
		host := &free[i]
		if err = verify(host); err != nil {
			if err = fmt.Errorf("the Host %s: %w", host.Name, err); cloud.KindOf(err) == cloud.Throttled {
				break
			}
			continue
		}
		// After any other error the claim may have been written, so no second one is tried.
		if err = c.Hosts.SetClaim(ctx, host, claim); !errors.Is(err, cloud.ErrHostChanged) {
			return host, err
		}
	}
	return nil, err
}

// Adopt returns the Host that a Machine's providerID names. Hosts.List has claimed it for that Machine, if it was free.
func (c Claims) Adopt(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	host, err := c.Find(ctx, ref)
	if err != nil {
		return cloud.Progress{}, err
	} else if host == nil {
		return cloud.Progress{}, cloud.Errorf(cloud.InvalidConfig, "%s names no free Host of the account, with this Machine's key", ref.ProviderID)
	}
	return cloud.Progress{Done: true, Instance: new(c.Instance(host, v1beta1.InstanceRunning))}, nil
}

// Release frees a Host as it is. It cannot be claimed while it is a Node.
func (c Claims) Release(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	host, err := c.Find(ctx, ref)
	if host != nil {
		err = c.Hosts.SetClaim(ctx, host, nil)
	}
	return cloud.Progress{Done: err == nil}, err
}

// MarkStarted records that a Host has been given its user data.
func (c Claims) MarkStarted(ctx context.Context, host *v1beta1.Host) error {
	claim := *host.Status.Claim
	claim.Started = true
	return c.Hosts.SetClaim(ctx, host, &claim)
}

// Claimed returns the Hosts that an installation has claimed.
func (c Claims) Claimed(ctx context.Context, filter cloud.Filter) ([]v1beta1.Host, error) {
	hosts, err := c.Hosts.List(ctx)
	return slices.DeleteFunc(hosts, func(host v1beta1.Host) bool {
		return host.Status.Claim == nil || host.Status.Claim.Installation != filter.Installation
	}), err
}

// Instance describes a claimed Host. Until it has been started, its state is Starting.
func (c Claims) Instance(host *v1beta1.Host, state v1beta1.InstanceState) cloud.Instance {
	claim := host.Status.Claim
	if !claim.Started {
		state = v1beta1.InstanceStarting
	}
	namespace, name, _ := strings.Cut(claim.Machine, "/")
	instance := cloud.Instance{
		Identity: cloud.Identity{Installation: claim.Installation, Key: claim.Key, Namespace: namespace, Machine: name},
		ID:       host.Name, ProviderID: cloud.HostProviderID(c.Provider, host.Name, claim.Key), Name: claim.InstanceName, State: state,
		Region: host.Labels[corev1.LabelTopologyRegion], Zone: host.Labels[corev1.LabelTopologyZone], Type: host.Labels[corev1.LabelInstanceTypeStable],
	}
	for _, address := range host.Spec.Addresses {
		instance.Addresses = append(instance.Addresses, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: address})
	}
	return instance
}

// Shape returns what every matching Host has at least, since any of them may be the one that is claimed.
func (c Claims) Shape(ctx context.Context, selector *metav1.LabelSelector) (cloud.Shape, error) {
	hosts, err := c.Hosts.List(ctx)
	if err == nil {
		hosts, err = matching(hosts, selector)
	}
	if err != nil {
		return cloud.Shape{}, err
	}
	if len(hosts) == 0 {
		return cloud.Shape{}, errors.New("no Host of the account matches")
	}
	shape := shapeOf(&hosts[0])
	for _, host := range hosts {
		own := shapeOf(&host)
		if own.CPUs == 0 || own.MemoryBytes == 0 {
			return cloud.Shape{}, fmt.Errorf("the Host %s has no cpu and memory in its spec.capacity", host.Name)
		}
		shape.CPUs, shape.MemoryBytes, shape.GPUs = min(shape.CPUs, own.CPUs), min(shape.MemoryBytes, own.MemoryBytes), min(shape.GPUs, own.GPUs)
	}
	return shape, nil
}

func shapeOf(host *v1beta1.Host) cloud.Shape {
	capacity := host.Spec.Capacity
	gpus := capacity[v1beta1.ResourceGPU]
	return cloud.Shape{CPUs: capacity.Cpu().Value(), MemoryBytes: capacity.Memory().Value(), GPUs: gpus.Value(), Architecture: cmp.Or(host.Spec.Architecture, v1beta1.DefaultArchitecture)}
}

func matching(hosts []v1beta1.Host, selector *metav1.LabelSelector) ([]v1beta1.Host, error) {
	parsed, err := metav1.LabelSelectorAsSelector(cmp.Or(selector, &metav1.LabelSelector{}))
	if err != nil {
		return nil, cloud.Errorf(cloud.InvalidConfig, "hostSelector: %w", err)
	}
	return slices.DeleteFunc(hosts, func(host v1beta1.Host) bool { return !parsed.Matches(labels.Set(host.Labels)) }), nil
}
