package restriction

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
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
		if err := p.mayCheck(ctx, object); err != nil {
			return false, err
		}
		if namespace, err := p.Namespaces.Get(object.GetNamespace()); err == nil && string(namespace.UID) == namespaceUID(object) {
			return true, nil
		}
		return everywhere()
	}
}

// mayCheck judges a pool's check subresource, which has a cloud look things up with an account's credential. The class
// or the account may have been created since the pool was admitted, or have withdrawn its access.
func (p *Plugin) mayCheck(ctx context.Context, pool registry.Object) error {
	info, known := request.RequestInfoFrom(ctx)
	if !known || info.Subresource != "check" {
		return nil
	}
	r := p.review(admission.NewAttributesRecord(pool, nil, schema.GroupVersionKind{}, pool.GetNamespace(), pool.GetName(),
		v1beta1.SchemeGroupVersion.WithResource(info.Resource), info.Subresource, admission.Connect, nil, false, nil))
	template := p.Registry.Template(pool)
	return r.run(ctx, func(ctx context.Context) error {
		if _, err := r.admittingClass(ctx, template.Spec.ClassName); err != nil {
			return err
		}
		for _, account := range template.Accounts(template.Spec.Account) {
			if err := r.checkAccountAdmits(ctx, account); err != nil {
				return err
			}
		}
		return nil
	})
}
