package machinedeployment

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func (f fleet) setOf(m *v1beta1.Machine) *v1beta1.MachineSet {
	return fc.Get[v1beta1.MachineSet](f.Cluster, "a/"+metav1.GetControllerOf(m).Name)
}

// orphan plays the garbage collector, and lets the deployment see each step.
func (f fleet) orphan(set *v1beta1.MachineSet) {
	set.DeletionTimestamp, set.Finalizers = new(metav1.Now()), []string{metav1.FinalizerOrphanDependents}
	f.Put(set)
	f.Settle()
	if got := fc.Condition(fc.Get[v1beta1.MachineDeployment](f.Cluster, "a/web").Status.Conditions, v1beta1.ConditionBlocked); got != "True/SetOrphaning" {
		f.T.Errorf("Blocked is %q", got)
	}
	for _, m := range f.machines() {
		if metav1.IsControlledBy(&m, set) {
			m.OwnerReferences = nil
			f.Put(&m)
			f.Settle()
		}
	}
	f.Remove(set)
	f.Pass(time.Minute)
}

func (f fleet) wantOwned(before []v1beta1.Machine) {
	f.T.Helper()
	after := f.machines()
	if !slices.EqualFunc(before, after, func(a, b v1beta1.Machine) bool { return a.UID == b.UID && len(b.OwnerReferences) == 1 }) {
		f.T.Fatalf("the Machines were %+v, and are %+v", before, after)
	}
}

func TestADeploymentTakesBackWhatItsSetHasOrphaned(t *testing.T) {
	fc.Test(t, "the current set", func(_ *testing.T, c *fc.Cluster) {
		f := startFleet(c)
		before := f.machines()
		f.orphan(f.setOf(&before[0]))
		f.wantOwned(before)
		f.want("first first", "True/Complete")
		c.WantIdle()
	})
	fc.Test(t, "an earlier revision", func(_ *testing.T, c *fc.Cluster) {
		f := startFleet(c)
		old := f.setOf(&f.machines()[0])
		f.edit("second", "")
		before := f.machines()
		f.orphan(fc.Get[v1beta1.MachineSet](c, "a/"+old.Name))
		f.wantOwned(before)
		f.boot()
		f.boot()
		f.want("second second", "True/Complete")
	})
	fc.Test(t, "to which the template then returns", func(_ *testing.T, c *fc.Cluster) {
		f := startFleet(c)
		before := f.machines()
		old := f.setOf(&before[0])
		f.edit("second", "")
		f.orphan(fc.Get[v1beta1.MachineSet](c, "a/"+old.Name))
		f.edit("first", "")
		f.boot()
		f.wantOwned(before)
		f.want("first first", "True/Complete")
	})
	fc.Test(t, "while the cache of Machines is behind", func(_ *testing.T, c *fc.Cluster) {
		f := startFleet(c)
		before := f.machines()
		c.Remuda.PrependReactor("get", "machines", func(clienttesting.Action) (bool, runtime.Object, error) { return true, &v1beta1.Machine{}, nil })
		f.Remove(f.setOf(&before[0]))
		f.Pass(time.Minute)
		f.wantOwned(before)
	})
}

func TestAStrayPassesItsTemplateToNoSet(t *testing.T) {
	fc.Test(t, "whatever hash it is labelled with", func(t *testing.T, c *fc.Cluster) {
		f := startFleet(c)
		c.Put(fc.Make[v1beta1.Machine]("a/theirs", `metadata: {labels: {pool: web, machine.remuda.io/template-hash: %q}},
			spec: {account: lab, provider: {simulated: {image: restricted}}}`, rollout.TemplateHash(&web("second", "").Spec.Template.Spec)))
		c.Settle()
		scale := func(image string, replicas int32) {
			d := fc.Get[v1beta1.MachineDeployment](c, "a/web")
			d.Spec = web(image, "").Spec
			d.Spec.Replicas = &replicas
			c.Put(d)
			c.Settle()
		}
		if scale("first", 3); f.revisions() != "first=0 first=1" {
			t.Errorf("the sets are %s", f.revisions())
		}
		scale("second", 4)
		for range 4 {
			f.boot()
		}
		f.want("restricted second second second", "True/Complete")
	})
}

func TestADeploymentLeavesWhatIsNotItsToDestroy(t *testing.T) {
	for name, object := range map[string]fc.Object{
		"a protected set": fc.Make[v1beta1.MachineSet]("a/precious", `metadata: {labels: {pool: web}}, spec: {deletionProtection: true,
			selector: {matchLabels: {pool: precious}}, template: {spec: {account: lab}}}`),
		"an orphan that was replaced long ago": fc.Make[v1beta1.Machine]("a/kept", "metadata: {labels: {pool: web, machine.remuda.io/template-hash: old}}"),
	} {
		fc.Test(t, name, func(_ *testing.T, c *fc.Cluster) {
			startFleet(c)
			c.Writes()
			c.Put(object)
			c.Put(fc.Installation("")) // has every deployment look again
			c.Settle()
			c.WantWrites()
		})
	}
}
