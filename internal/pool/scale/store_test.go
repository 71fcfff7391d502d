package scale

import (
	"fmt"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

// startStore has a deployment with two sets, and a set of its own with the deployment's name.
func startStore(c *fc.Cluster) *Store {
	owned := func(kind, name string) string { return "metadata: {" + fc.OwnedBy(kind, name) + "}" }
	c.Put(
		fc.Make[v1beta1.MachineDeployment]("a/web", ""),
		fc.Make[v1beta1.MachineSet]("a/web-1", owned("MachineDeployment", "web")),
		fc.Make[v1beta1.MachineSet]("a/web-2", owned("MachineDeployment", "web")),
		fc.Make[v1beta1.MachineSet]("a/web", "metadata: {uid: uid-alone}"),
		fc.Make[v1beta1.MachineSet]("a/db", ""),
		fc.Make[v1beta1.Machine]("a/old", owned("MachineSet", "web-1")),
		fc.Make[v1beta1.Machine]("a/new", owned("MachineSet", "web-2")),
		fc.Make[v1beta1.Machine]("a/db-1", owned("MachineSet", "db")),
		fc.Make[v1beta1.Machine]("a/solo", ""),
		// None of these may count, whatever owner it names.
		fc.Make[v1beta1.Machine]("a/control", owned("MachineSet", "db")+", spec: {role: ControlPlane}"),
		fc.Make[v1beta1.Machine]("b/foreign", owned("MachineSet", "db")),
		fc.Make[v1beta1.MachineSet]("b/foreign", owned("MachineDeployment", "web")),
	)
	store, err := NewStore(c.Env)
	c.Must(err)
	c.Start()
	return store
}

func TestPoolsAndTheirMachines(t *testing.T) {
	fc.Test(t, "from a pool", func(t *testing.T, c *fc.Cluster) {
		store := startStore(c)
		var got []string
		for _, target := range store.Pools() {
			line := fmt.Sprint(target, " of ", len(store.Sets(target)), ":")
			for _, m := range store.Machines(target) {
				line += " " + m.Name
			}
			got = append(got, line)
		}
		if want := []string{"MachineSet a/db of 1: db-1", "MachineDeployment a/web of 2: new old", "MachineSet a/web of 1:"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
	fc.Test(t, "from a Machine", func(t *testing.T, c *fc.Cluster) {
		store := startStore(c)
		for name, want := range map[string]string{"a/old": "MachineDeployment a/web", "a/db-1": "MachineSet a/db", "a/solo": "<nil>", "b/foreign": "<nil>"} {
			if got := fmt.Sprint(store.PoolOf(fc.Get[v1beta1.Machine](c, name))); got != want {
				t.Errorf("%s is in %s, want %s", name, got, want)
			}
		}
	})
}

func TestWritesGoToTheRightKindAndOnlyToTheVersionThatWasRead(t *testing.T) {
	for kind, plural := range map[string]string{KindSet: "machinesets", KindDeployment: "machinedeployments"} {
		fc.Test(t, kind, func(t *testing.T, c *fc.Cluster) {
			store := startStore(c)
			cached := store.Get(kind, "a", "web")
			edited := cached.Copy()
			edited.Spec.Replicas = new(int32(7))
			written, err := store.Update(t.Context(), cached, edited)
			c.Must(err)
			if live, err := store.Live(t.Context(), cached); err != nil || *live.Spec.Replicas != 7 || cached.Spec.Replicas != nil {
				t.Errorf("the server has %+v, %v, and the cache %+v", live, err, cached.Spec)
			}
			if err := store.SetShape(t.Context(), cached, &v1beta1.NodeShape{}); !apierrors.IsConflict(err) {
				t.Errorf("a write to an old version returned %v", err)
			}
			var request *v1beta1.RemoveRequest
			c.Remuda.PrependReactor("create", plural, func(action clienttesting.Action) (bool, runtime.Object, error) {
				request = action.(clienttesting.CreateAction).GetObject().(*v1beta1.RemoveRequest)
				return true, written.Object, nil
			})
			_, err = store.Remove(t.Context(), written, "old", v1beta1.Origin{})
			if c.Must(err); request.Machine != "old" || request.UID != written.GetUID() || request.ResourceVersion != written.GetResourceVersion() {
				t.Errorf("the request is %+v", request)
			}
			c.WantWrites("patch "+plural+" web", "patch "+plural+"/status web", "create "+plural+"/remove web")
		})
	}
}
