// Package clouds runs the fakes of clouds behind the real account and machine controllers. The providers that it
// lacks meet those in test/e2e, test/vm and test/host.
package clouds

import (
	"cmp"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/remuda-io/remuda/internal/provider/baremetal"
	"github.com/remuda-io/remuda/internal/provider/kubevirt"
	"github.com/remuda-io/remuda/internal/sandbox/guest"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/cloud/cloudtest"
	"github.com/remuda-io/remuda/test/harness"
)

func TestMain(m *testing.M) {
	providers := map[string]cloud.Provider{"bareMetal": baremetal.New(), "kubeVirt": kubevirt.New()}
	for name, c := range clouds {
		providers[name] = c.provider
	}
	harness.Main(m, providers)
}

// guests boots the instances that Machines have.
type guests struct {
	f       *harness.Fixture
	backend cloudtest.Backend
}

func (g guests) PoweredOn(ctx context.Context) (on []guest.Instance, _ error) {
	list, err := g.f.Machines().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	instances := g.backend.Instances()
	for _, m := range list.Items {
		if slices.Contains(instances, m.Spec.ProviderID) {
			on = append(on, guest.Instance{
				ID: m.Spec.ProviderID, Name: m.Spec.InstanceName, Address: "192.0.2.1", Architecture: "amd64",
				Capacity: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourceMemory: resource.MustParse("8Gi")},
			})
		}
	}
	return on, nil
}

func (g guests) UserData(_ context.Context, instance guest.Instance) ([]byte, error) {
	return g.backend.UserData(instance.ID), nil
}

// startPool creates an account for a fake, whose clock it runs at speed times the wall's, and an empty set in it.
// It returns the account's name.
func startPool(f *harness.Fixture, provider, config string, backend cloudtest.Backend, speed int) string {
	const tick = 50 * time.Millisecond
	go wait.UntilWithContext(f.T.Context(), func(context.Context) { backend.Advance(tick * time.Duration(speed)) }, tick)
	account := f.NewAccount("simulated", func(account *v1beta1.CloudAccount, secret *corev1.Secret) {
		spec, from := &account.Spec, backend.Account
		spec.Provider, spec.Endpoint, spec.Region, spec.Project, secret.Data = provider, from.Endpoint, from.Region, from.Project, from.Secret
		if from.TLS != nil {
			spec.CABundle = loopbackCA()
		}
		for name, endpoint := range from.ServiceEndpoints {
			spec.ServiceEndpoints = append(spec.ServiceEndpoints, v1beta1.ServiceEndpoint{Name: name, URL: endpoint})
		}
	})
	f.Apply(fmt.Sprintf(`{apiVersion: machine.remuda.io/v1beta1, kind: MachineSet, metadata: {name: workers},
  spec: {replicas: 0, template: {spec: {account: %s, provider: {%s: {%s}}}}}}`, account.Name, provider, config))
	return account.Name
}

// loopbackCA is the certificate that all of httptest's servers share.
var loopbackCA = sync.OnceValue(func() string {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
})

// listen serves a fake that is only a transport, and knows itself by another URL, at a URL that the controllers can reach.
func listen(t *testing.T, transport http.RoundTripper, as string) string {
	target, err := url.Parse(as)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewTLSServer(&httputil.ReverseProxy{Transport: transport, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Body = cmp.Or[io.ReadCloser](r.Out.Body, http.NoBody)
	}})
	t.Cleanup(server.Close)
	return server.URL
}

func same(what string, got, want []string) error {
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		return fmt.Errorf("the cloud has the %s %q, want %q", what, got, want)
	}
	return nil
}

func TestWorkersOutlastAQuotaJoinTheirLoadBalancerAndLeaveNothing(t *testing.T) {
	for name, c := range clouds {
		t.Run(name, func(t *testing.T) {
			f := harness.New(t)
			outlastQuota(f, name, c.config, c.start(t))
		})
	}
}

func outlastQuota(f *harness.Fixture, provider, config string, backend cloudtest.Backend) {
	f.Timeout = 5 * time.Minute // the providers poll as slowly as their clouds need
	sideResources := func() []string {
		if backend.SideResources == nil {
			return nil
		}
		return backend.SideResources()
	}
	before := sideResources()
	startPool(f, provider, config, backend, 20)
	f.Guests.Follow(guests{f, backend})

	backend.SetOverQuota(true)
	f.Scale("workers", 2)
	f.WaitMachines(2, "over quota", func(m *v1beta1.Machine) bool {
		ready := meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionInstanceReady)
		return ready != nil && ready.Reason == v1beta1.ReasonQuota
	})
	backend.SetOverQuota(false)
	var providerIDs []string
	machines := f.WaitRunning(2)
	for _, m := range machines {
		providerIDs = append(providerIDs, m.Spec.ProviderID)
	}
	f.Must(same("instances", backend.Instances(), providerIDs))
	if backend.Members != nil {
		f.Eventually("the workers to join", func() error { return same("members", backend.Members(), providerIDs) })
	}

	f.Scale("workers", 0)
	for _, m := range machines {
		f.WaitGone(m.Name)
	}
	f.Must(errors.Join(same("instances", backend.Instances(), nil), same("dependent resources", sideResources(), before)))
	if backend.Members != nil {
		f.Must(same("members", backend.Members(), nil))
	}
}
