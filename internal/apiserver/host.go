package apiserver

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	mutatingpolicy "k8s.io/apiserver/pkg/admission/plugin/policy/mutating"
	validatingpolicy "k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/client-go/discovery"
	"k8s.io/klog/v2"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// fitToHost turns off what needs an API that the host lacks. Left on, it would wait for that API for
// ever, and the server would reject every write.
func (o *options) fitToHost(host discovery.DiscoveryInterface) error {
	disablePlugin := func(name string) func() {
		return func() { o.recommended.Admission.DefaultOffPlugins.Insert(name) }
	}
	for _, need := range []struct {
		feature, groupVersion, resource string
		disable                         func()
	}{
		{mutatingpolicy.PluginName, "admissionregistration.k8s.io/v1", "mutatingadmissionpolicies", disablePlugin(mutatingpolicy.PluginName)},
		{validatingpolicy.PluginName, "admissionregistration.k8s.io/v1", "validatingadmissionpolicies", disablePlugin(validatingpolicy.PluginName)},
		{"priority and fairness", "flowcontrol.apiserver.k8s.io/v1", "flowschemas", func() { o.recommended.Features.EnablePriorityAndFairness = false }},
	} {
		served, err := host.ServerResourcesForGroupVersion(need.groupVersion)
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		if err != nil || !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == need.resource }) {
			klog.InfoS("Turning off a feature whose API the cluster does not serve", "feature", need.feature, "api", need.groupVersion+"/"+need.resource)
			need.disable()
		}
	}
	return nil
}

// hostVersion remembers the cluster's Kubernetes version for a short while.
type hostVersion struct {
	discovery discovery.ServerVersionInterface

	mutex   sync.Mutex
	version string
	expires time.Time
}

// get returns the version without a vendor's suffix: 1.34.3 for v1.34.3-gke.100.
func (h *hostVersion) get(context.Context) (string, error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if time.Now().Before(h.expires) {
		return h.version, nil
	}
	info, err := h.discovery.ServerVersion()
	if err != nil {
		return "", err
	}
	parsed, err := utilversion.ParseGeneric(info.GitVersion)
	if err != nil {
		return "", err
	}
	h.version = fmt.Sprintf("%d.%d.%d", parsed.Major(), parsed.Minor(), parsed.Patch())
	h.expires = time.Now().Add(30 * time.Second)
	return h.version, nil
}

// controllerShortcut first asks whether the controller-manager may act on all objects of a resource.
// That answer is cached once, where the usual question costs a call to the host for each Machine.
func controllerShortcut(delegate authorizer.Authorizer) authorizer.Authorizer {
	controller := serviceaccount.MakeUsername(v1beta1.SystemNamespace, "remuda-controller-manager")
	return authorizer.AuthorizerFunc(func(ctx context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
		if a.IsResourceRequest() && a.GetUser() != nil && a.GetUser().GetName() == controller {
			decision, reason, err := delegate.Authorize(ctx, authorizer.AttributesRecord{
				User: a.GetUser(), Verb: a.GetVerb(), ResourceRequest: true,
				APIGroup: a.GetAPIGroup(), APIVersion: a.GetAPIVersion(), Resource: a.GetResource(), Subresource: a.GetSubresource(),
			})
			if err == nil && decision == authorizer.DecisionAllow {
				return decision, reason, nil
			}
		}
		return delegate.Authorize(ctx, a)
	})
}
