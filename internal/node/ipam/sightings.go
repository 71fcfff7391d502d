package ipam

import (
	"context"
	"net/netip"
	"net/url"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// sightingsLast is how long one look at the whole fleet serves a burst of claims.
const sightingsLast = 2 * time.Second

// Sources tell of addresses that no cache has.
type Sources struct {
	// Cluster returns the addresses, or URLs, of the API servers and of what else machines are told to use.
	Cluster func(context.Context) ([]string, error)
	// Instances returns an account's latest inventory.
	Instances func(account string) []cloud.Instance
}

// users has, for each address that is seen in use, the keys of the Machines that use it. Anything else is "".
type users map[netip.Addr][]string

// add takes addresses and URLs. It looks up no name.
func (u users) add(key string, texts ...string) {
	for _, text := range texts {
		if parsed, err := url.Parse(text); err == nil && parsed.Host != "" {
			text = parsed.Hostname()
		}
		if address, err := netip.ParseAddr(text); err == nil {
			u[address] = append(u[address], key)
		}
	}
}

func (u users) addAll(key string, addresses []corev1.NodeAddress) {
	for _, address := range IPs(addresses) {
		u[address] = append(u[address], key)
	}
}

// IPs returns the addresses that are not names.
func IPs(addresses []corev1.NodeAddress) []netip.Addr {
	var ips []netip.Addr
	for _, address := range addresses {
		if ip, err := netip.ParseAddr(address.Address); err == nil {
			ips = append(ips, ip)
		}
	}
	return ips
}

// sightings finds the addresses that are in use without a claim: because an IPPool's range covers something else, or
// because a restore has lost the claim.
type sightings struct {
	env     *framework.Env
	sources Sources

	mu    sync.Mutex
	users users
	until time.Time
}

func newSightings(env *framework.Env, sources Sources) *sightings {
	env.Informers.Machine().V1beta1().Hosts().Informer()
	env.KubeInformers.Core().V1().Services().Informer()
	return &sightings{env: env, sources: sources}
}

// recent returns what must not be changed.
func (s *sightings) recent(ctx context.Context) (users, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.env.Clock.Now().Before(s.until) {
		return s.users, nil
	}
	cluster, err := s.sources.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	s.users, s.until = users{}, s.env.Clock.Now().Add(sightingsLast)
	s.users.add("", cluster...)
	s.addMachines()
	s.addServers()
	return s.users, nil
}

// listed returns all of a cache, which cannot fail.
func listed[T any](lister interface {
	List(labels.Selector) ([]T, error)
}) []T {
	all, _ := lister.List(labels.Everything())
	return all
}

func (s *sightings) addMachines() {
	informers, keys := s.env.Informers.Machine().V1beta1(), map[string]string{}
	for _, m := range listed(informers.Machines().Lister()) {
		s.users.addAll(m.Spec.Key, m.Status.Addresses)
		keys[framework.NodeName(m)] = m.Spec.Key
	}
	for _, node := range listed(s.env.KubeInformers.Core().V1().Nodes().Lister()) {
		s.users.addAll(keys[node.Name], node.Status.Addresses)
	}
	for _, account := range listed(informers.CloudAccounts().Lister()) {
		for _, instance := range s.sources.Instances(account.Name) {
			s.users.addAll(instance.Key, instance.Addresses)
		}
	}
}

func (s *sightings) addServers() {
	informers := s.env.Informers.Machine().V1beta1()
	for _, service := range listed(s.env.KubeInformers.Core().V1().Services().Lister()) {
		// Not the addresses in its spec, with which any tenant could empty an IPPool.
		for _, ingress := range service.Status.LoadBalancer.Ingress {
			s.users.add("", ingress.IP)
		}
	}
	for _, account := range listed(informers.CloudAccounts().Lister()) {
		s.users.add("", account.Spec.Endpoint, account.Spec.ProxyURL)
		for _, service := range account.Spec.ServiceEndpoints {
			s.users.add("", service.URL)
		}
	}
	for _, host := range listed(informers.Hosts().Lister()) {
		s.users.add("", host.Spec.Addresses...)
	}
	for _, ipPool := range listed(informers.IPPools().Lister()) {
		s.addLegacy(ipPool)
	}
}

func (s *sightings) addLegacy(ipPool *v1beta1.IPPool) {
	for _, claim := range ipPool.Status.Claims {
		s.users.add(claim.Key, claim.Address)
	}
}
