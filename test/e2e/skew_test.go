package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/remuda-io/remuda/pkg/apis/machine/patch"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/generated/clientset"
	"github.com/remuda-io/remuda/test/harness"
)

// v0.1.0 has no libvirt member.
const libvirtSet = `
apiVersion: machine.remuda.io/v1beta1
kind: MachineSet
metadata: {name: newer}
spec:
  replicas: 0
  template:
    spec:
      account: none
      provider:
        libvirt: {baseVolume: debian, cpus: 2, memory: 2Gi}
`

func TestAWholeWriteByAnOlderManagerKeepsNewerFieldsAndTheirOwners(t *testing.T) {
	f := harness.New(t)
	f.Apply(libvirtSet, "--server-side", "--field-manager=gitops")
	config := rest.CopyConfig(f.Config)
	config.UserAgent = "remuda-controller-manager"
	older := clientset.NewForConfigOrDie(config).MachineV1beta1().MachineSets(f.Namespace)

	var before, after *v1beta1.MachineSet
	f.Must(retry.RetryOnConflict(retry.DefaultBackoff, func() (err error) {
		if before, err = older.Get(f.Ctx, "newer", metav1.GetOptions{}); err != nil {
			return err
		}
		seen := before.DeepCopy()
		seen.Spec.Template.Spec.Provider.Libvirt, seen.ManagedFields = nil, nil
		seen.Labels = map[string]string{"written": "yes"}
		after, err = older.Update(f.Ctx, seen, metav1.UpdateOptions{})
		return err
	}))
	if diff := cmp.Diff(before.Spec, after.Spec); diff != "" || after.Generation != before.Generation || after.Labels["written"] != "yes" {
		t.Errorf("the write left %+v, and changed the spec:\n%s", after.ObjectMeta, diff)
	}
	if !slices.ContainsFunc(after.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == "gitops" && strings.Contains(entry.FieldsV1.String(), "f:libvirt")
	}) {
		t.Errorf("the field lost its owner: %v", after.ManagedFields)
	}
}

func TestAPatchKeepsWhatItsWriterDoesNotKnowAndFailsWhenStale(t *testing.T) {
	f := harness.New(t)
	// No manager serves this provider, so nothing else writes to the Machine.
	f.CreateMachine("one", v1beta1.MachineSpec{Account: "none", Provider: v1beta1.ProviderSpec{External: &v1beta1.ExternalSpec{Name: "none.example.com"}}})
	defer f.Kubectl("patch", "machine/one", "--type=merge", "-p", `{"metadata":{"finalizers":null}}`)
	f.Kubectl("delete", "machine/one", "--wait=false")
	f.Kubectl("patch", "machine/one", "--subresource=status", "--type=merge", "-p", `{"status":{"region":"newer"}}`)
	seen, err := f.Machines().Get(f.Ctx, "one", metav1.GetOptions{})
	f.Must(err)
	seen.Status.Region, seen.Spec.Account = "", ""

	changed := seen.DeepCopy()
	changed.Status.Zone, changed.Labels = "a", map[string]string{"written": "yes"}
	written, err := patch.Status(f.Ctx, f.Machines(), seen, changed)
	if f.Must(err); written.Status.Zone != "a" || written.Status.Region != "newer" {
		t.Errorf("the status is %+v", written.Status)
	}
	_, statusErr := patch.Status(f.Ctx, f.Machines(), seen, changed)
	_, objectErr := patch.Object(f.Ctx, f.Machines(), seen, changed)
	if !apierrors.IsConflict(statusErr) || !apierrors.IsConflict(objectErr) {
		t.Errorf("stale writes returned %v and %v", statusErr, objectErr)
	}
	seen.ResourceVersion, changed.ResourceVersion = written.ResourceVersion, written.ResourceVersion
	written, err = patch.Object(f.Ctx, f.Machines(), seen, changed)
	if f.Must(err); written.Labels["written"] != "yes" || written.Spec.Account != "none" {
		t.Errorf("the Machine is %+v", written)
	}
}
