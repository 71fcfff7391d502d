// Package restriction is Remuda's own admission: who may use, adopt and set what, and what may not be
// deleted. It is no registered plugin, so no flag turns it off. docs/reference/permissions.md gives the rules.
package restriction

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/registry"
)

// Plugin must come after every plugin that can change an object.
type Plugin struct {
	Registry   *registry.Registry
	Authorizer authorizer.UnconditionalAuthorizer
	Host       kubernetes.Interface
	Namespaces corelisters.NamespaceLister
	// MayBeOnHold reports, without asking the cluster, whether this server last saw a hold.
	MayBeOnHold func() bool
}

// Handles implements admission.Interface.
func (*Plugin) Handles(operation admission.Operation) bool { return operation != admission.Connect }

// review is one request under judgement. Object is nil on delete, and old on create.
type review struct {
	*Plugin
	admission.Attributes
	object, old registry.Object
}

func (p *Plugin) review(a admission.Attributes) *review {
	r := &review{Plugin: p, Attributes: a}
	r.object, _ = a.GetObject().(registry.Object)
	if a.GetOperation() != admission.Create {
		r.old, _ = a.GetOldObject().(registry.Object)
	}
	return r
}

// Admit judges a create here, while it is still as submitted: the registry has yet to fill in the key
// and the class, which the caller could not have given.
func (p *Plugin) Admit(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	if a.GetSubresource() != "" || a.GetOperation() == admission.Delete {
		return nil
	}
	r := p.review(a)
	if r.old != nil {
		return r.run(ctx, r.keepNamespaceUID)
	}
	return r.run(ctx, append(r.contentChecks(), r.setNamespaceUID)...)
}

// Validate judges all else. By now an update has its server-set fields back, so what differs is the caller's doing.
func (p *Plugin) Validate(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	r := p.review(a)
	switch subresource := a.GetSubresource(); {
	case subresource == "status":
		return r.run(ctx, r.checkStatusWriter, r.checkCreateRequest)
	case subresource == "bootreport":
		return nil // its storage checks the token against the Machine
	case subresource != "":
		return r.run(ctx, r.checkParentQuarantine)
	case a.GetOperation() == admission.Update:
		return r.run(ctx, slices.Insert(r.contentChecks(), 0, r.checkQuarantine, r.checkOrphaning)...)
	case a.GetOperation() == admission.Delete && r.old != nil && r.old.GetDeletionTimestamp() == nil:
		return r.run(ctx, r.checkQuarantine, r.checkDeletionProtection, r.checkHold, r.checkCollection, r.checkEmptying, r.checkAddressesInUse, r.checkInUse)
	}
	return nil
}

// A check returns a rejection, or another error if it reaches no decision.
type check func(context.Context) error

// contentChecks judge what a create or an update says.
func (r *review) contentChecks() []check {
	return []check{r.checkUse, r.checkOffer, r.checkSecrets, r.checkProfileSecrets, r.checkAdoption, r.checkPrivileges, r.checkOwners, r.checkInheritance}
}

// rejection is a check's decision, as opposed to its failure to reach one.
type rejection string

func (r rejection) Error() string { return string(r) }

func reject(format string, args ...any) error { return rejection(fmt.Sprintf(format, args...)) }

func (r *review) run(ctx context.Context, checks ...check) error {
	for _, check := range checks {
		err := check(ctx)
		if denied, ok := errors.AsType[rejection](err); ok {
			return apierrors.NewForbidden(r.GetResource().GroupResource(), r.name(), denied)
		}
		if err != nil {
			return apierrors.NewInternalError(err)
		}
	}
	return nil
}

// name also works in a deletecollection and with generateName, where the attributes have none.
func (r *review) name() string {
	switch {
	case r.old != nil:
		return r.old.GetName()
	case r.GetName() == "" && r.object != nil:
		return r.object.GetGenerateName()
	}
	return r.GetName()
}

// permission is a question for the host's authorisers. An empty namespace asks at cluster scope.
type permission struct{ verb, group, resource, subresource, name, namespace string }

var (
	adopt      = permission{verb: "adopt", group: v1beta1.GroupName, resource: "machines"}
	privileged = permission{verb: "privileged", group: v1beta1.GroupName, resource: "machines"}
)

func (p permission) String() string {
	what := p.resource
	if p.subresource != "" {
		what += "/" + p.subresource
	}
	if p.name != "" {
		what += fmt.Sprintf(" %q", p.name)
	}
	if p.group != "" {
		what += " in the API group " + p.group
	}
	if p.namespace == "" {
		return fmt.Sprintf("the verb %q on %s, at cluster scope", p.verb, what)
	}
	return fmt.Sprintf("the verb %q on %s, in the namespace %q", p.verb, what, p.namespace)
}

func (r *review) hasPermission(ctx context.Context, p permission) (bool, error) {
	decision, _, err := r.Authorizer.Authorize(ctx, authorizer.AttributesRecord{
		User: r.GetUserInfo(), ResourceRequest: true, Verb: p.verb,
		APIGroup: p.group, APIVersion: "*", Resource: p.resource, Subresource: p.subresource, Name: p.name, Namespace: p.namespace,
	})
	if decision == authorizer.DecisionAllow {
		return true, nil
	}
	return false, err
}

// require rejects what the caller does, unless it has a permission.
func (r *review) require(ctx context.Context, p permission, what string) error {
	if granted, err := r.hasPermission(ctx, p); granted || err != nil {
		return err
	}
	return reject("%s needs %s, which the user %q lacks", what, p, r.GetUserInfo().GetName())
}

// checkStatusWriter keeps a wildcard Role from writing what controllers trust, such as a Machine's Node.
func (r *review) checkStatusWriter(ctx context.Context) error {
	if r.GetNamespace() == "" {
		return nil
	}
	verb := "update"
	if info, ok := request.RequestInfoFrom(ctx); ok {
		verb = info.Verb
	}
	return r.require(ctx, permission{verb: verb, group: v1beta1.GroupName, resource: r.GetResource().Resource, subresource: "status"}, "writing a status")
}

// namespace returns the request's namespace, from the cache if that is not about to be outdated.
func (r *review) namespace(ctx context.Context) (*corev1.Namespace, error) {
	if cached, err := r.Namespaces.Get(r.GetNamespace()); err == nil && cached.DeletionTimestamp == nil {
		return cached, nil
	}
	return r.liveNamespace(ctx)
}

func (r *review) liveNamespace(ctx context.Context) (*corev1.Namespace, error) {
	return r.Host.CoreV1().Namespaces().Get(ctx, r.GetNamespace(), metav1.GetOptions{})
}

// hold reads the switch live, so that it is in force as soon as it is written.
func (p *Plugin) hold(ctx context.Context) (string, error) {
	configMap, err := p.Host.CoreV1().ConfigMaps(v1beta1.SystemNamespace).Get(ctx, installation.ConfigMapName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return installation.FromConfigMap(nil).Hold, nil
	} else if err != nil {
		return "", err
	}
	return installation.FromConfigMap(configMap).Hold, nil
}
