package cli

import (
	"slices"
	"testing"

	dynamicfake "k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"
)

func TestUninstallKeepsTheBindingsOfReleasedNodes(t *testing.T) {
	r := newRig(t)
	r.Must(r.plugin.uninstall(t.Context(), false))
	var deleted []string
	for _, action := range r.plugin.dynamic.(*dynamicfake.FakeDynamicClient).Actions() {
		if action.Matches("delete", "clusterrolebindings") {
			deleted = append(deleted, action.(clienttesting.DeleteAction).GetName())
		}
	}
	if len(deleted) == 0 || slices.ContainsFunc(nodeBindings, func(name string) bool { return slices.Contains(deleted, name) }) {
		t.Errorf("it deleted the bindings %v", deleted)
	}
}
