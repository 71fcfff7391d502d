package installation

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
)

// The keys are spelt out, because they are a stored format.
func TestOnlyAWholeConfigMapWithoutAHoldLetsWorkGoOn(t *testing.T) {
	for name, tc := range map[string]struct {
		namespace         string
		data              map[string]string
		id, storeID, hold string
	}{
		"no hold":           {"remuda-system", map[string]string{"installationID": "i", "storeID": "s", "hold": ""}, "i", "s", ""},
		"a hold":            {"remuda-system", map[string]string{"installationID": "i", "storeID": "s", "hold": "moving"}, "i", "s", "moving"},
		"no ID":             {"remuda-system", map[string]string{"storeID": "s"}, "", "", "has no installationID"},
		"no data":           {"remuda-system", nil, "", "", "has no installationID"},
		"another namespace": {"team-a", map[string]string{"installationID": "i"}, "", "", "remuda-system/remuda-installation is missing"},
	} {
		indexer := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
		if err := indexer.Add(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: tc.namespace, Name: "remuda-installation"}, Data: tc.data}); err != nil {
			t.Fatal(err)
		}
		got := FromLister(corelisters.NewConfigMapLister(indexer))
		if got.ID != tc.id || got.StoreID != tc.storeID || (got.Hold == "") != (tc.hold == "") || !strings.Contains(got.Hold, tc.hold) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
