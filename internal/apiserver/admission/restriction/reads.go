package restriction

import (
	"context"
	"sync"

	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/registry"
)

// Visible is the registry.ReadGuard. What belongs to an earlier namespace of the same name is another tenant's, and is
// shown only to those who may make the same request in all namespaces.
func (p *Plugin) Visible(ctx context.Context) func(registry.Object) (bool, error) {
	everywhere := sync.OnceValues(func() (bool, error) {
		caller, _ := request.UserFrom(ctx)
		info, known := request.RequestInfoFrom(ctx)
		if !known {
			return false, nil
		}
		decision, _, err := p.Authorizer.Authorize(ctx, authorizer.AttributesRecord{
			User: caller, ResourceRequest: true, Verb: info.Verb, APIGroup: v1beta1.GroupName, APIVersion: "*", Resource: info.Resource, Subresource: info.Subresource,
		})
		if decision == authorizer.DecisionAllow {
			return true, nil
		}
		return false, err
	})
	return func(object registry.Object) (bool, error) {
		if namespace, err := p.Namespaces.Get(object.GetNamespace()); err == nil && string(namespace.UID) == namespaceUID(object) {
			return true, nil
		}
		return everywhere()
	}
}
