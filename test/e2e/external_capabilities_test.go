package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8sruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
	"github.com/remuda-io/remuda/pkg/manager"
	"github.com/remuda-io/remuda/test/harness"
)

const (
	resellerName     = "reseller.example.com"
	resellerAudience = "https://login.reseller.example.com"
)

// reseller is an out-of-tree provider on top of the simulated cloud. Its config is a SimulatedSpec, and its
// only login is workload identity, whose principal names the simulated account.
type reseller struct {
	cloud.Provider
	f *harness.Fixture
}

func (r reseller) Connect(ctx context.Context, account cloud.Account) (cloud.Cloud, error) {
	if account.WorkloadIdentity == nil {
		return nil, cloud.Errorf(cloud.Unauthorized, "no workload identity")
	}
	token, err := account.IdentityToken(ctx, account.WorkloadIdentity.Audience)
	if err != nil {
		return nil, err
	}
	review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{resellerAudience}}}
	if review, err = r.f.Kube.AuthenticationV1().TokenReviews().Create(ctx, review, metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	if review.Status.User.Username != "system:serviceaccount:remuda-system:remuda-controller-manager" {
		return nil, cloud.Errorf(cloud.Unauthorized, "the token is not for this cloud")
	}
	account.Name = account.WorkloadIdentity.Principal
	upstream, secret, err := r.f.Sandbox.Account(ctx, account.Name, "simulated")
	if err != nil {
		return nil, err
	}
	account.Endpoint, account.Secret = upstream.Spec.Endpoint, secret.Data
	connected, err := r.Provider.Connect(ctx, account)
	return resold{connected}, err
}

type resold struct{ cloud.Cloud }

func upstreamConfig(config *v1beta1.ProviderSpec) *v1beta1.ProviderSpec {
	var spec v1beta1.SimulatedSpec
	_ = json.Unmarshal(config.External.Config.Raw, &spec) // it is absent, or the test encoded it
	return &v1beta1.ProviderSpec{Simulated: &spec}
}

func upstreamRef(ref cloud.Ref) cloud.Ref {
	ref.Config = upstreamConfig(ref.Config)
	return ref
}

func (r resold) Ensure(ctx context.Context, ref cloud.Ref, boot cloud.Boot) (cloud.Progress, error) {
	return r.Cloud.Ensure(ctx, upstreamRef(ref), boot)
}

func (r resold) Delete(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	return r.Cloud.Delete(ctx, upstreamRef(ref))
}

func (r resold) Shape(ctx context.Context, config *v1beta1.ProviderSpec) (cloud.Shape, error) {
	return r.Cloud.Shape(ctx, upstreamConfig(config))
}

func (r resold) Adopt(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	return r.Cloud.(cloud.Adopter).Adopt(ctx, upstreamRef(ref))
}

func (r resold) JoinLoadBalancers(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	return r.Cloud.(cloud.LoadBalancer).JoinLoadBalancers(ctx, upstreamRef(ref))
}

func (r resold) LeaveLoadBalancers(ctx context.Context, ref cloud.Ref) (cloud.Progress, error) {
	return r.Cloud.(cloud.LoadBalancer).LeaveLoadBalancers(ctx, upstreamRef(ref))
}

// patientLease is for a controller-manager that nothing would start again if a busy machine cost it its lease.
var patientLease = manager.Options{LeaseDuration: harness.Timeout + time.Second, RenewDeadline: harness.Timeout}

// runReseller runs its controller-manager beside the stock one.
func runReseller(f *harness.Fixture) {
	kubeconfig, err := f.Sandbox.ServiceAccountKubeconfig("remuda-controller-manager")
	f.Must(err)
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	f.Must(err)
	ctx, stop := context.WithCancel(f.Ctx)
	ended := make(chan error)
	go func() {
		ended <- manager.Run(ctx, config, map[string]cloud.Provider{resellerName: reseller{simulated.New(), f}}, patientLease)
	}()
	f.T.Cleanup(func() {
		stop()
		if err := <-ended; err != nil {
			f.T.Errorf("the out-of-tree manager: %v", err)
		}
	})
}

func resellerAccount(f *harness.Fixture, name, principal, audience string) {
	f.Apply(fmt.Sprintf(`{apiVersion: machine.remuda.io/v1beta1, kind: CloudAccount, metadata: {name: %s},
  spec: {provider: %s, allowedNamespaces: {}, workloadIdentity: {principal: %s, audience: "%s"}}}`, name, resellerName, principal, audience))
}

func TestAnOutOfTreeProviderHasTheCapabilitiesOfTheOthers(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("NOT TESTED: etcd's members need several loopback addresses")
	}
	t.Parallel()
	f := harness.Private(t, sandbox.Options{}).In(t, v1beta1.SystemNamespace)
	runReseller(f)
	workers := f.NewAccount("simulated")
	resellerAccount(f, "workers", workers.Name, resellerAudience)

	t.Run("WorkloadIdentity", func(t *testing.T) {
		f := f.In(t, f.Namespace)
		resellerAccount(f, "elsewhere", workers.Name, "https://other.example.com")
		for name, reason := range map[string]string{"workers": v1beta1.ReasonConnected, "elsewhere": v1beta1.ReasonUnauthorized} {
			f.Eventually(name+" to be "+reason, func() error {
				account, err := f.Remuda.MachineV1beta1().CloudAccounts().Get(f.Ctx, name, metav1.GetOptions{})
				if err != nil {
					return err
				}
				if ready := meta.FindStatusCondition(account.Status.Conditions, v1beta1.ConditionReady); ready == nil || ready.Reason != reason {
					return fmt.Errorf("the condition is %+v", ready)
				}
				return nil
			})
		}
	})

	t.Run("IPPool", func(t *testing.T) {
		f := f.In(t, f.NewNamespace())
		f.Apply(`{apiVersion: machine.remuda.io/v1beta1, kind: IPPool, metadata: {name: one}, spec: {account: workers, subnet: 192.0.2.0/24, ranges: [192.0.2.7]}}`)
		spec := v1beta1.MachineSpec{Account: "workers"}
		spec.Provider.External = &v1beta1.ExternalSpec{Name: resellerName, Networks: []v1beta1.ExternalNetwork{{IPPools: []string{"one"}}}}
		// The second Machine can only get the address that the first gave back.
		for _, name := range []string{"first", "second"} {
			f.CreateMachine(name, spec)
			m := f.WaitRunning(1)[0]
			if len(m.Status.Addresses) == 0 || m.Status.Addresses[0].Address != "192.0.2.7" {
				t.Errorf("the instance of %s has the addresses %v", name, m.Status.Addresses)
			}
			f.Kubectl("delete", "machine", name)
		}
	})

	t.Run("ControlPlaneAndLoadBalancers", func(t *testing.T) {
		f := f.In(t, f.Namespace)
		s := newStacked(f, f.NewAccount("simulated"))
		s.install()
		c := controlPlane{f, newQuorumChecker(s)}
		resellerAccount(f, "control-plane", s.account.Name, resellerAudience)
		released := f.ListMachines()
		f.Kubectl("delete", "machines", "--all")
		for _, m := range released {
			config, err := json.Marshal(m.Spec.Provider.Simulated)
			f.Must(err)
			m.Spec.Account, m.Spec.Role, m.Spec.Deletion.Instance = "control-plane", v1beta1.RoleControlPlane, ""
			m.Spec.Provider = v1beta1.ProviderSpec{External: &v1beta1.ExternalSpec{Name: resellerName, Config: k8sruntime.RawExtension{Raw: config}}}
			f.CreateMachine(m.Name, m.Spec)
		}
		c.wait(v1beta1.ConditionDegraded, v1beta1.ReasonKubeadmUnusable)
		f.Must(f.Sandbox.Apply(f.Ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: f.Namespace, Name: "pki"}, Data: s.pki}))
		f.Must(c.patch(`spec: {state: Active, kubeadm: {pkiSecretRef: {name: pki}}}`))

		// settle also checks that each instance is in the load balancer.
		old := c.settle()[0]
		f.Must(f.Machines().Delete(f.Ctx, old.Name, metav1.DeleteOptions{}))
		if replacement := c.settle(old)[0]; replacement.Spec.Provider.External == nil || replacement.Status.CreateRequestedAt == nil {
			t.Errorf("the replacement is %+v", replacement)
		}
		c.etcd.verify()
	})
}
