package machinedeployment

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	listers "github.com/remuda-io/remuda/pkg/generated/listers/machine/v1beta1"
)

func TestOnlyASetThatThePassSawTakesANewSetsName(t *testing.T) {
	cached := cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
	d := &v1beta1.MachineDeployment{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "web", UID: "web"}}
	d.Spec.Selector = &metav1.LabelSelector{}
	newScope := func() *scope {
		p := &scope{reconciler: &reconciler{sets: listers.NewMachineSetLister(cached)}, deployment: d}
		p.Spec = &d.Spec.PoolSpec
		if err := p.claimSets(t.Context()); err != nil {
			t.Fatal(err)
		}
		return p
	}

	labelled, stale := newScope().newSet("hash"), newScope()
	if err := cached.Add(labelled); err != nil {
		t.Fatal(err)
	}
	if requeueAfter := stale.newSet("hash"); requeueAfter.Name != labelled.Name {
		t.Errorf("a set that reached the cache in mid-pass gets the twin %s", requeueAfter.Name)
	}
	if other := newScope().newSet("hash"); other.Name == labelled.Name {
		t.Errorf("the name %s is taken, and is used again", other.Name)
	}
}
