package join

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
	"k8s.io/utils/clock"

	"github.com/remuda-io/remuda/internal/framework"
	"github.com/remuda-io/remuda/internal/node/kubeadm"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	listers "github.com/remuda-io/remuda/pkg/generated/listers/machine/v1beta1"
)

// Cluster knows the cluster that machines join. It asks the API server only while machines do.
type Cluster struct {
	env      *framework.Env
	configs  listers.FleetConfigLister
	services corelisters.ServiceLister

	published     recent[clientcmdapi.Cluster]
	dns           recent[kubeadm.DNS]
	apiAddresses  recent[[]string]
	serviceRanges recent[[]netip.Prefix]
}

// NewCluster returns a Cluster. Call it before the informers start.
func NewCluster(env *framework.Env) *Cluster {
	return &Cluster{
		env:      env,
		configs:  env.Informers.Machine().V1beta1().FleetConfigs().Lister(),
		services: env.KubeInformers.Core().V1().Services().Lister(),
	}
}

// configured returns the join settings as the administrator wrote them.
func (c *Cluster) configured() v1beta1.JoinSettings {
	if config, err := c.configs.Get(v1beta1.FleetConfigName); err == nil {
		return config.Spec.Join
	}
	return v1beta1.JoinSettings{}
}

// checkTokenScope keeps a token from a tenant while it would be good for any Node's name, and so for the Secrets
// of every pod. An instance that has been requested may have its token already.
func (c *Cluster) checkTokenScope(m *v1beta1.Machine) error {
	config, err := c.configs.Get(v1beta1.FleetConfigName)
	if err != nil || m.Namespace == v1beta1.SystemNamespace || m.Status.CreateRequestedAt != nil ||
		config.Spec.Join.BootstrapAutoApproval == v1beta1.AutoApprovalAccept || !meta.IsStatusConditionTrue(config.Status.Conditions, v1beta1.ConditionBootstrapAutoApproved) {
		return nil
	}
	return framework.Blockerf(v1beta1.ReasonTokenWithheld, "the cluster would accept this Machine's token for any Node name; an administrator must narrow the binding "+
		"that the FleetConfig's BootstrapAutoApproved condition names, or set spec.join.bootstrapAutoApproval: Accept")
}

// Settings returns the join settings, with what they leave out taken from the cluster. If some of that
// stays unknown, it returns the rest with a Blocked error.
func (c *Cluster) Settings(ctx context.Context) (v1beta1.JoinSettings, error) {
	settings := c.configured()
	err := cmp.Or(c.fillInServer(ctx, &settings), c.fillInDNS(ctx, &settings))
	return settings, err
}

func (c *Cluster) fillInServer(ctx context.Context, settings *v1beta1.JoinSettings) error {
	if settings.APIServerURL != "" && settings.CABundle != "" {
		return nil
	}
	published, err := c.published.get(ctx, c.env.Clock, c.readClusterInfo)
	settings.APIServerURL = cmp.Or(settings.APIServerURL, published.Server)
	settings.CABundle = cmp.Or(settings.CABundle, string(published.CertificateAuthorityData))
	return err
}

func (c *Cluster) fillInDNS(ctx context.Context, settings *v1beta1.JoinSettings) error {
	if len(settings.ClusterDNS) > 0 && settings.ClusterDomain != "" {
		return nil
	}
	dns, err := c.dns.get(ctx, c.env.Clock, func(ctx context.Context) (kubeadm.DNS, error) { return kubeadm.ReadDNS(ctx, c.env.Kube) })
	if service, err := c.services.Services(metav1.NamespaceSystem).Get("kube-dns"); err == nil && len(dns.Addresses) == 0 && service.Spec.ClusterIP != corev1.ClusterIPNone {
		dns.Addresses = service.Spec.ClusterIPs
	}
	if settings.ClusterDomain = cmp.Or(settings.ClusterDomain, dns.Domain); len(settings.ClusterDNS) == 0 {
		settings.ClusterDNS = dns.Addresses
	}
	if unusable, ok := errors.AsType[kubeadm.Unusable](err); ok {
		return framework.Blockerf(v1beta1.ReasonJoinSettingsMissing, "%s", unusable)
	}
	return err
}

func (c *Cluster) readClusterInfo(ctx context.Context) (clientcmdapi.Cluster, error) {
	info, err := c.env.Kube.CoreV1().ConfigMaps(metav1.NamespacePublic).Get(ctx, bootstrapapi.ConfigMapClusterInfo, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return clientcmdapi.Cluster{}, err
	}
	if err == nil {
		if config, err := clientcmd.Load([]byte(info.Data[bootstrapapi.KubeConfigKey])); err == nil && len(config.Clusters) == 1 {
			for _, cluster := range config.Clusters {
				if cluster.Server != "" && len(cluster.CertificateAuthorityData) > 0 {
					return *cluster, nil
				}
			}
		}
	}
	return clientcmdapi.Cluster{}, framework.Blockerf(v1beta1.ReasonJoinSettingsMissing,
		"the ConfigMap kube-public/cluster-info gives no API server and CA; set spec.join.apiServerURL and spec.join.caBundle in the FleetConfig")
}

// APIAddresses returns the addresses on which the API servers listen.
func (c *Cluster) APIAddresses(ctx context.Context) ([]string, error) {
	return c.apiAddresses.get(ctx, c.env.Clock, func(ctx context.Context) ([]string, error) {
		slice, err := c.env.Kube.DiscoveryV1().EndpointSlices(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
		if err != nil {
			return nil, ignoreNotFound(err)
		}
		var addresses []string
		for _, endpoint := range slice.Endpoints {
			addresses = append(addresses, endpoint.Addresses...)
		}
		return addresses, nil
	})
}

// servers returns the addresses and URLs of the API servers, and of the other servers that machines use.
func (c *Cluster) servers(ctx context.Context) ([]string, error) {
	settings := c.configured()
	published, err := c.published.get(ctx, c.env.Clock, c.readClusterInfo)
	if ignoreBlocker(err) != nil {
		return nil, err
	}
	listening, err := c.APIAddresses(ctx)
	servers := slices.Concat(listening, settings.ClusterDNS, settings.NTPServers, []string{
		settings.APIServerURL, published.Server, settings.Proxy.HTTPProxy, settings.Proxy.HTTPSProxy,
		settings.Downloads.Kubernetes, settings.Downloads.Containerd, settings.Downloads.Runc, settings.Downloads.CNIPlugins,
	})
	for _, mirror := range settings.RegistryMirrors {
		servers = append(servers, mirror.Endpoints...)
	}
	return servers, err
}

// ServiceRanges returns the CIDRs from which Services get addresses. Kubernetes publishes them from 1.33 on.
func (c *Cluster) ServiceRanges(ctx context.Context) ([]netip.Prefix, error) {
	return c.serviceRanges.get(ctx, c.env.Clock, func(ctx context.Context) ([]netip.Prefix, error) {
		list, err := c.env.Kube.NetworkingV1().ServiceCIDRs().List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, ignoreNotFound(err)
		}
		var ranges []netip.Prefix
		for _, item := range list.Items {
			for _, text := range item.Spec.CIDRs {
				if prefix, err := netip.ParsePrefix(text); err == nil {
					ranges = append(ranges, prefix)
				}
			}
		}
		return ranges, nil
	})
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func ignoreBlocker(err error) error {
	if _, blocked := errors.AsType[*framework.Blocker](err); blocked {
		return nil
	}
	return err
}

// recent caches a value for half a minute, so that a burst of machines shares one read.
type recent[T any] struct {
	mu    sync.Mutex
	value T
	until time.Time
}

func (r *recent[T]) get(ctx context.Context, clock clock.PassiveClock, read func(context.Context) (T, error)) (T, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if clock.Now().Before(r.until) {
		return r.value, nil
	}
	value, err := read(ctx)
	if err == nil {
		r.value, r.until = value, clock.Now().Add(30*time.Second)
	}
	return value, err
}

func (r *recent[T]) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.until = time.Time{}
}
