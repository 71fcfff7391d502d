// Package fake keeps Hosts in memory, with the API server's conflict check, for providers' tests.
package fake

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Shape is the size of every Host.
var Shape = cloud.Shape{CPUs: 8, MemoryBytes: 32 << 30, Architecture: "amd64"}

// Hosts implements cloud.Hosts.
type Hosts struct {
	mu       sync.Mutex
	hosts    []v1beta1.Host
	commands map[string]string
}

// Add adds a Host.
func (h *Hosts) Add(name string, spec v1beta1.HostSpec) {
	h.mu.Lock()
	defer h.mu.Unlock()
	spec.Capacity = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("8"), corev1.ResourceMemory: resource.MustParse("32Gi")}
	host := v1beta1.Host{Spec: spec}
	host.Name, host.UID, host.Labels = name, types.UID("uid-"+name), map[string]string{"name": name}
	h.hosts = append(h.hosts, host)
}

// Edit changes every Host, as an administrator would.
func (h *Hosts) Edit(edit func(*v1beta1.Host)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i := range h.hosts {
		edit(&h.hosts[i])
		h.hosts[i].Generation++
	}
}

// List implements cloud.Hosts.
func (h *Hosts) List(context.Context) ([]v1beta1.Host, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return (&v1beta1.HostList{Items: h.hosts}).DeepCopy().Items, nil
}

// SetClaim implements cloud.Hosts. The generation stands in for the resourceVersion.
func (h *Hosts) SetClaim(_ context.Context, host *v1beta1.Host, claim *v1beta1.HostClaim) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	at := slices.IndexFunc(h.hosts, func(stored v1beta1.Host) bool {
		return stored.Name == host.Name && stored.Generation == host.Generation
	})
	if at < 0 {
		return cloud.ErrHostChanged
	}
	h.hosts[at].Status.Claim = claim.DeepCopy()
	h.hosts[at].Generation++
	h.hosts[at].DeepCopyInto(host)
	return nil
}

// OfferJoinCommand implements cloud.Hosts.
func (h *Hosts) OfferJoinCommand(_ context.Context, host *v1beta1.Host, command string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.commands == nil {
		h.commands = map[string]string{}
	}
	h.commands[host.Name] = command
	return nil
}

// JoinCommand returns the command that is on offer for a Host.
func (h *Hosts) JoinCommand(host string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.commands[host]
}

// Instances returns the providerID of each claimed Host, in a provider's scheme.
func (h *Hosts) Instances(scheme string) []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	var ids []string
	for _, host := range h.hosts {
		if claim := host.Status.Claim; claim != nil {
			ids = append(ids, scheme+"://"+host.Name+"/"+claim.Key)
		}
	}
	return ids
}
