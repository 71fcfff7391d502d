package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/remuda-io/remuda/test/harness"
)

// fakeCloud is what a test can ask of any cloud's fake.
type fakeCloud interface {
	Instances() []string
	SideResources() []string
	SetFull(bool)
}

// scaleWithKubectl takes a set from one machine that has no capacity, to four, to none. provider is the
// template's spec.provider on one line. The Machines should show the cloud's words for insufficient capacity,
// and then their instance type.
func scaleWithKubectl(f *harness.Fixture, fake fakeCloud, account, provider, noCapacity, instanceType string) {
	f.T.Helper()
	before := fake.SideResources()
	fake.SetFull(true)
	f.Apply(fmt.Sprintf(`
apiVersion: machine.remuda.io/v1beta1
kind: MachineSet
metadata: {name: workers}
spec:
  replicas: 1
  template:
    spec: {account: %s, provider: {%s}}
`, account, provider))
	f.Eventually("insufficient capacity in a condition", func() error {
		if conditions := f.Kubectl("get", "machines", "-o", "jsonpath={.items[*].status.conditions[*].message}"); !strings.Contains(conditions, noCapacity) {
			return fmt.Errorf("the conditions say %q", conditions)
		}
		return nil
	})
	fake.SetFull(false)

	scale := func(count int) {
		f.T.Helper()
		f.Kubectl("scale", "machineset", "workers", fmt.Sprint("--replicas=", count))
		var providerIDs []string
		for _, machine := range f.WaitRunning(count) {
			providerIDs = append(providerIDs, machine.Spec.ProviderID)
		}
		wantSameItems(f.T, "instances", fake.Instances(), providerIDs)
	}
	scale(4)
	if table := f.Kubectl("get", "machines"); strings.Count(table, instanceType) != 4 {
		f.T.Errorf("the table lacks the type %s:\n%s", instanceType, table)
	}
	scale(0)
	wantSameItems(f.T, "dependent resources", fake.SideResources(), before)
}

func wantSameItems(t *testing.T, what string, got, want []string) {
	t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Fatalf("the cloud has the %s %q, want %q", what, got, want)
	}
}
