// Package kubevirt runs Machines as KubeVirt VirtualMachines, in one namespace of an infrastructure cluster.
package kubevirt

import (
	"context"
	"net/url"
	"time"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const (
	providerIDPrefix = "kubevirt://"

	coreAPI    = "/api/v1"
	virtAPI    = "/apis/kubevirt.io/v1"
	actionsAPI = "/apis/subresources.kubevirt.io/v1"

	// pollInterval is long because a List call that shows a change brings the next call forward.
	pollInterval = 10 * time.Second
)

type provider struct{}

// New returns the KubeVirt provider.
func New() cloud.Provider { return provider{} }

func (provider) Traits() cloud.Traits {
	return cloud.Traits{
		IdempotentCreate: true, ListLag: time.Second,
		RequestsPerMinute: 1200, Burst: 100, MaxCreatesInFlight: 25,
		ListInterval: 30 * time.Second, BusyListInterval: 5 * time.Second,
		// A Secret takes 1 MiB.
		MaxUserData: 1000 << 10,
	}
}

func (provider) Connect(_ context.Context, account cloud.Account) (cloud.Cloud, error) {
	return connect(account)
}

// infra is the Cloud of one namespace.
type infra struct {
	api       *restapi.API
	namespace string
}

// path returns that of a resource, or of one of its objects.
func (i *infra) path(api, resource, name string) string {
	return pathIn(api, i.namespace, resource, name)
}

func pathIn(api, namespace, resource, name string) string {
	path := api + "/namespaces/" + url.PathEscape(namespace) + "/" + resource
	if name != "" {
		path += "/" + url.PathEscape(name)
	}
	return path
}

func specOf(config *v1beta1.ProviderSpec) (*v1beta1.KubeVirtSpec, error) {
	if config == nil || config.KubeVirt == nil {
		return nil, cloud.Errorf(cloud.InvalidConfig, "provider.kubeVirt is not set")
	}
	return config.KubeVirt, nil
}
