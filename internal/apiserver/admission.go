package apiserver

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiserver/pkg/admission"
	webhookinit "k8s.io/apiserver/pkg/admission/plugin/webhook/initializer"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/internal/apiserver/admission/quota"
	"github.com/remuda-io/remuda/internal/apiserver/admission/restriction"
	"github.com/remuda-io/remuda/internal/apiserver/admission/space"
	"github.com/remuda-io/remuda/internal/apiserver/store"
	"github.com/remuda-io/remuda/pkg/registry"
)

const (
	quarantineInterval = 5 * time.Minute
	pruneInterval      = 10 * time.Second
)

// webhooksWithoutDNS has the cluster's webhooks called as kube-apiserver calls them, at their Services'
// addresses. The library would look their names up, and the server runs without the cluster's DNS.
func webhooksWithoutDNS(config *genericapiserver.RecommendedConfig) ([]admission.PluginInitializer, error) {
	resolver := serviceResolver{config.SharedInformerFactory.Core().V1().Services().Lister()}
	return []admission.PluginInitializer{webhookinit.NewPluginInitializer(nil, resolver)}, nil
}

type serviceResolver struct{ services corelisters.ServiceLister }

func (r serviceResolver) ResolveEndpoint(namespace, name string, port int32) (*url.URL, error) {
	service, err := r.services.Services(namespace).Get(name)
	if err != nil {
		return nil, err
	}
	host := cmp.Or(service.Spec.ClusterIP, service.Spec.ExternalName)
	if host == corev1.ClusterIPNone {
		return nil, fmt.Errorf("the Service %s/%s is headless, and has no address", namespace, name)
	}
	return &url.URL{Scheme: "https", Host: net.JoinHostPort(host, strconv.Itoa(int(port)))}, nil
}

// machineStore is a quota.Store.
type machineStore struct {
	*store.Store
	*registry.Registry
}

// addAdmission puts Remuda's own plugins after the library's plugins, where flags cannot reach them.
func addAdmission(config *genericapiserver.RecommendedConfig, host kubernetes.Interface, tenancy *restriction.Plugin, etcd *store.Store) error {
	namespaces, stores := config.SharedInformerFactory.Core().V1().Namespaces(), tenancy.Registry
	tenancy.Authorizer, tenancy.Host, tenancy.Namespaces = config.Authorization.Authorizer, host, namespaces.Lister()
	machines := machineStore{etcd, stores}
	charge, err := quota.NewAdmission(host, config.SharedInformerFactory, config.DrainedNotify(), machines)
	if err != nil {
		return err
	}
	chain := admission.NewChainHandler(config.AdmissionControl, tenancy, space.Plugin(etcd.Standing), charge)
	config.AdmissionControl = chain
	stores.AdmitWith(chain)
	stores.GuardReads(tenancy.Visible)

	usage, err := quota.NewController(host, config.SharedInformerFactory, machines)
	if err != nil {
		return err
	}
	stores.OnDelete(func(object registry.Object) { usage.Release(object.GetNamespace()) })
	return config.AddPostStartHook("remuda-tenancy", func(hook genericapiserver.PostStartHookContext) error {
		go usage.Run(hook)
		go func(ctx context.Context) {
			if cache.WaitForCacheSync(ctx.Done(), namespaces.Informer().HasSynced, func() bool { return stores.Ready() == nil }) {
				go keep(ctx, "pruning the MachineRecords", pruneInterval, stores.Pruner())
				keep(ctx, "looking for Machines without a namespace", quarantineInterval, tenancy.ReportQuarantine)
			}
		}(hook)
		return nil
	})
}
