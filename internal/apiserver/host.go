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
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/remuda-io/remuda/internal/apiserver/store"
	"github.com/remuda-io/remuda/pkg/apis/machine/bootfiles"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// hostAPI is a resource that not every supported cluster serves.
type hostAPI struct{ groupVersion, resource string }

func (api hostAPI) servedBy(host discovery.DiscoveryInterface) (bool, error) {
	served, err := host.ServerResourcesForGroupVersion(api.groupVersion)
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil && slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == api.resource }), err
}

// fitToHost turns off what needs an API that the host lacks. Left on, it would wait for that API for
// ever, and the server would reject every write.
func (o *options) fitToHost(host discovery.DiscoveryInterface) error {
	disablePlugin := func(name string) func() {
		return func() { o.recommended.Admission.DefaultOffPlugins.Insert(name) }
	}
	for _, need := range []struct {
		feature string
		hostAPI
		disable func()
	}{
		{mutatingpolicy.PluginName, hostAPI{"admissionregistration.k8s.io/v1", "mutatingadmissionpolicies"}, disablePlugin(mutatingpolicy.PluginName)},
		{validatingpolicy.PluginName, hostAPI{"admissionregistration.k8s.io/v1", "validatingadmissionpolicies"}, disablePlugin(validatingpolicy.PluginName)},
		{"priority and fairness", hostAPI{"flowcontrol.apiserver.k8s.io/v1", "flowschemas"}, func() { o.recommended.Features.EnablePriorityAndFairness = false }},
	} {
		served, err := need.servedBy(host)
		if err != nil {
			return err
		}
		if !served {
			klog.InfoS("Turning off a feature whose API the cluster does not serve", "feature", need.feature, "api", need.groupVersion+"/"+need.resource)
			need.disable()
			o.lacking = append(o.lacking, need.hostAPI)
		}
	}
	return nil
}

// hostInterval is how often the server looks for APIs that the host lacked.
const hostInterval = 5 * time.Minute

// stillFits returns store.ErrRestart once an upgrade has given the host one of them. Otherwise its admission
// policies would be skipped.
func (o *options) stillFits(host discovery.DiscoveryInterface) error {
	for _, api := range o.lacking {
		if served, err := api.servedBy(host); err != nil {
			return err
		} else if served {
			return fmt.Errorf("%w: the cluster now serves %s", store.ErrRestart, api.resource)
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

func bootFilesIn(host kubernetes.Interface) func(context.Context, string) ([]byte, error) {
	return func(ctx context.Context, name string) ([]byte, error) {
		configMap, err := host.CoreV1().ConfigMaps(v1beta1.SystemNamespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		return configMap.BinaryData[bootfiles.DataKey], nil
	}
}
