package machinedeployment

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/internal/controller/disruption"
	"github.com/remuda-io/remuda/internal/pool"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func web(image, spec string) *v1beta1.MachineDeployment {
	return fc.Make[v1beta1.MachineDeployment]("a/web", `spec: {replicas: 2, selector: {matchLabels: {pool: web}},
		template: {metadata: {labels: {pool: web}}, spec: {account: lab, provider: {simulated: {image: %s}}}}, %s}`, image, spec)
}

// fleet plays the machine controller for a deployment, which starts rolled out with the image "first".
type fleet struct {
	*fc.Cluster
	gate *disruption.Gate
}

func startFleet(c *fc.Cluster) fleet {
	c.Put(web("first", ""), fc.Make[corev1.Namespace]("a", ""),
		fc.Make[v1beta1.CloudAccount]("lab", `spec: {provider: simulated, allowedNamespaces: {}}, status: {conditions: [{type: Ready, status: "True"}]}`))
	gate := disruption.New(c.Env)
	syncer, err := pool.NewSyncer(c.Env, gate)
	c.Must(err)
	controller, err := New(c.Env, syncer)
	c.Must(err)
	c.Start(gate, controller)
	f := fleet{c, gate}
	f.boot()
	f.want("first first", "True/Complete")
	return f
}

func (f fleet) machines() []v1beta1.Machine {
	list, err := f.Remuda.MachineV1beta1().Machines("a").List(f.T.Context(), metav1.ListOptions{})
	f.Must(err)
	return list.Items
}

// boot makes the Machines that exist now Ready.
func (f fleet) boot() {
	for _, m := range f.machines() {
		if m.Status.NodeRef == nil {
			m.Status = fc.Make[v1beta1.Machine]("m", `status: {provisionedAt: %q, nodeRef: {name: %s}, conditions: [{type: Ready, status: "True", lastTransitionTime: %[1]q}]}`,
				time.Now().UTC().Format(time.RFC3339), m.Name).Status
			f.Put(&m)
		}
	}
	f.Settle()
}

func (f fleet) edit(image, spec string) {
	edited := fc.Get[v1beta1.MachineDeployment](f.Cluster, "a/web")
	edited.Spec = web(image, spec).Spec
	f.Put(edited)
	f.Settle()
}

// want checks the Machines' images, in the order of the alphabet, and the condition Progressing.
func (f fleet) want(images, progressing string) {
	f.T.Helper()
	var got []string
	for _, m := range f.machines() {
		got = append(got, m.Spec.Provider.Simulated.Image)
	}
	slices.Sort(got)
	status := fc.Get[v1beta1.MachineDeployment](f.Cluster, "a/web").Status
	if strings.Join(got, " ") != images || fc.Condition(status.Conditions, "Progressing") != progressing {
		f.T.Fatalf("the Machines have %q, and the status is %+v; want %q and %s", got, status, images, progressing)
	}
}

// revisions returns each set's image and number.
func (f fleet) revisions() string {
	list, err := f.Remuda.MachineV1beta1().MachineSets("a").List(f.T.Context(), metav1.ListOptions{})
	f.Must(err)
	var sets []string
	for _, set := range list.Items {
		sets = append(sets, set.Spec.Template.Spec.Provider.Simulated.Image+"="+set.Annotations["machine.remuda.io/revision"])
	}
	return strings.Join(slices.Sorted(slices.Values(sets)), " ")
}

func TestARolloutSurgesByOneAndWaitsForEachNewMachine(t *testing.T) {
	fc.Test(t, "to its end", func(_ *testing.T, c *fc.Cluster) {
		f := startFleet(c)
		f.edit("second", "")
		f.want("first first second", "True/Rolling")
		f.boot()
		f.want("first second second", "True/Rolling")
		f.boot()
		f.want("second second", "True/Complete")
		c.WantIdle()
	})
	fc.Test(t, "or stalls after half an hour, until it is undone", func(t *testing.T, c *fc.Cluster) {
		f := startFleet(c)
		f.edit("second", "")
		c.Pass(29 * time.Minute)
		f.want("first first second", "True/Rolling")
		c.Pass(2 * time.Minute)
		f.want("first first second", "False/ProgressDeadlineExceeded")
		f.edit("first", "")
		f.want("first first", "True/Complete")
		if got := f.revisions(); got != "first=3 second=2" {
			t.Errorf("the sets are %s", got)
		}
	})
}

func TestNoReplacementStartsWhileARolloutMustWait(t *testing.T) {
	config := func(fields string) []fc.Object { return []fc.Object{fc.Make[v1beta1.FleetConfig]("default", fields)} }
	for reason, tc := range map[string]struct {
		spec  string
		given []fc.Object
	}{
		"Paused":             {spec: "paused: true"},
		"WaitingForDeletion": {spec: "strategy: {type: OnDelete}"},
		"OutsideWindow":      {spec: `strategy: {maintenanceWindows: [{schedule: "0 12 * * *", duration: 1h}]}`},
		"Hold":               {given: []fc.Object{fc.Installation("moving")}},
		"DisruptionLimit":    {given: config("spec: {disruption: {maxConcurrent: 0}}")},
		"RemediationStopped": {given: config(`status: {conditions: [{type: RemediationStopped, status: "True", reason: TooManyQuietNodes}]}`)},
	} {
		fc.Test(t, reason, func(_ *testing.T, c *fc.Cluster) {
			f := startFleet(c)
			c.Put(tc.given...)
			c.Settle()
			f.edit("second", tc.spec)
			c.Pass(time.Hour)
			f.want("first first", "True/"+reason)

			c.Put(append(config(""), fc.Installation(""))...)
			f.edit("second", "")
			f.want("first first second", "True/Rolling")
		})
	}
}

func TestOnlyEmptySetsBeyondTheHistoryAreDeleted(t *testing.T) {
	fc.Test(t, "oldest first", func(t *testing.T, c *fc.Cluster) {
		f := startFleet(c)
		for _, image := range []string{"second", "third", "fourth"} {
			f.edit(image, "revisionHistoryLimit: 1, strategy: {type: OnDelete}")
		}
		if got := f.revisions(); got != "first=1 fourth=4 third=3" {
			t.Errorf("the sets are %s", got)
		}
	})
}
