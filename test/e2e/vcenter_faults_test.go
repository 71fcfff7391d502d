package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

// countedAccount creates an account that reaches the vCenter simulator through a proxy, which counts its calls alone.
func countedAccount(f *harness.Fixture, edit func(*corev1.Secret)) (harness.Account, *atomic.Int64) {
	var calls atomic.Int64
	return f.NewAccount("vsphere", func(account *v1beta1.CloudAccount, secret *corev1.Secret) {
		target, err := url.Parse(account.Spec.Endpoint)
		f.Must(err)
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM([]byte(account.Spec.CABundle))
		proxy := httputil.NewSingleHostReverseProxy(target)
		proxy.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			calls.Add(1)
			proxy.ServeHTTP(w, r)
		}))
		f.T.Cleanup(server.Close)
		account.Spec.Endpoint = server.URL
		account.Spec.CABundle = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
		edit(secret)
	}), &calls
}

func expectFewCalls(f *harness.Fixture, calls *atomic.Int64, most int64) {
	f.T.Helper()
	before := calls.Load()
	f.Consistently(5*time.Second, "leaving vCenter in peace", func() error {
		if created := calls.Load() - before; created > most {
			return fmt.Errorf("%d calls", created)
		}
		return nil
	})
}

func TestAVMDestroyedBehindOurBackFailsItsMachineAndIsReplaced(t *testing.T) {
	f := harness.New(t)
	account := f.NewAccount("vsphere", func(account *v1beta1.CloudAccount, _ *corev1.Secret) {
		account.Spec.Limits.ListInterval = &v1beta1.Duration{Duration: 2 * time.Second}
	})
	f.CreateSet("workers", 2, account.Spec)
	victim := f.WaitRunning(2)[0]
	// The set removes a Failed Machine at once, so only a watch is sure to see it.
	changes, err := f.Machines().Watch(f.Ctx, metav1.SingleObject(victim.ObjectMeta))
	f.Must(err)
	f.Must(f.Sandbox.VCenter().Destroy(f.Ctx, victim.Spec.InstanceName))

	ctx, cancel := watchtools.ContextWithOptionalTimeout(f.Ctx, harness.Timeout)
	defer cancel()
	_, err = watchtools.UntilWithoutRetry(ctx, changes, func(event watch.Event) (bool, error) {
		machine, ok := event.Object.(*v1beta1.Machine)
		return ok && machine.Status.Phase == v1beta1.PhaseFailed && machine.Status.FailureReason == v1beta1.ReasonInstanceVanished, nil
	})
	f.Must(err)
	f.WaitGone(victim.Name)
	expectConfiguredAndJoined(f, f.WaitRunning(2))
}

func TestAMissingTemplateIsNamedNotHammeredAndDeletable(t *testing.T) {
	f := harness.New(t)
	account, calls := countedAccount(f, func(*corev1.Secret) {})
	account.Spec.Provider.VSphere.Template = "no-such-template"
	f.CreateMachine("lost", account.Spec)
	f.WaitMachine("lost", "a condition that names the template", func(m *v1beta1.Machine) bool {
		condition := meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionInstanceReady)
		return condition != nil && strings.Contains(condition.Message, "no-such-template")
	})
	expectFewCalls(f, calls, 10)
	f.Kubectl("delete", "machine", "lost")
	f.WaitVMs(nil)
}

func TestAWrongPasswordIsNamedNotHammeredAndRecovers(t *testing.T) {
	const wrong = "not-the-password"
	f := harness.New(t)
	var right []byte
	account, calls := countedAccount(f, func(secret *corev1.Secret) {
		right, secret.Data["password"] = secret.Data["password"], []byte(wrong)
	})
	for _, name := range []string{"deleted", "kept"} {
		f.CreateMachine(name, account.Spec)
	}
	f.Kubectl("wait", "cloudaccount/"+account.Name, `--for=jsonpath={.status.conditions[?(@.type=="Ready")].reason}=Unauthorized`, "--timeout=100s")
	f.WaitMachines(2, "saying that the credential was rejected", func(m *v1beta1.Machine) bool {
		condition := meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionInstanceReady)
		return condition != nil && condition.Reason == v1beta1.ReasonUnauthorized
	})
	// vCenter locks an account after five bad logins in three minutes, and a login is two calls.
	expectFewCalls(f, calls, 4)
	f.Kubectl("delete", "machine", "deleted")
	if shown := f.Kubectl("get", "machines,events,cloudaccounts", "-o", "yaml"); strings.Contains(shown, wrong) {
		t.Error("the password is in an object")
	}

	secrets := f.Kube.CoreV1().Secrets(v1beta1.SystemNamespace)
	secret, err := secrets.Get(f.Ctx, account.Name, metav1.GetOptions{})
	f.Must(err)
	secret.Data["password"], secret.ResourceVersion = right, ""
	_, err = secrets.Update(f.Ctx, secret, metav1.UpdateOptions{})
	f.Must(err)
	f.WaitRunning(1)
	// The proxy closes before the namespace is deleted.
	f.Kubectl("delete", "machine", "kept")
}
