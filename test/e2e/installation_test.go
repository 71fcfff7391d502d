package e2e

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

func TestTheServerKeepsAHoldsReasonInStepWithItsMessage(t *testing.T) {
	t.Parallel()
	f := harness.Private(t, sandbox.Options{}).In(t, v1beta1.SystemNamespace)
	// Each is written as v0.1.0's plugin does it, to the key hold alone.
	for _, stopAt := range []struct{ message, reason string }{{"a restore has started, and not finished", "Restoring"}, {"", ""}} {
		f.Kubectl("patch", "configmap", installation.ConfigMapName, "-p", fmt.Sprintf(`{"data": {"hold": %q}}`, stopAt.message))
		f.Eventually("the stored reason", func() error {
			stored, err := f.Kube.CoreV1().ConfigMaps(f.Namespace).Get(f.Ctx, installation.ConfigMapName, metav1.GetOptions{})
			if err == nil && (stored.Data["hold"] != stopAt.message || stored.Data["holdReason"] != stopAt.reason) {
				return fmt.Errorf("the ConfigMap has %v", stored.Data)
			}
			return err
		})
	}
}

func TestAnAccountSaysThatItsProviderIsNotBuiltIn(t *testing.T) {
	f := harness.New(t)
	f.Apply(fmt.Sprintf(`{apiVersion: machine.remuda.io/v1beta1, kind: CloudAccount, metadata: {name: %s},
  spec: {provider: hetzner, endpoint: "https://127.0.0.1:1"}}`, f.Namespace))
	f.Eventually("the account's condition", func() error {
		account, err := f.Remuda.MachineV1beta1().CloudAccounts().Get(f.Ctx, f.Namespace, metav1.GetOptions{})
		if err != nil {
			return err
		}
		ready := meta.FindStatusCondition(account.Status.Conditions, v1beta1.ConditionReady)
		if ready == nil || ready.Status != metav1.ConditionFalse || !strings.Contains(ready.Message, "built without the provider hetzner") {
			return fmt.Errorf("the condition is %+v", ready)
		}
		return nil
	})
	f.Kubectl("delete", "cloudaccount", f.Namespace)
}
