package machinedeployment

import (
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func (f fleet) wantBlocked(parts ...string) {
	f.T.Helper()
	conditions := fc.Get[v1beta1.MachineDeployment](f.Cluster, "a/web").Status.Conditions
	blocked := meta.FindStatusCondition(conditions, v1beta1.ConditionDisruptionBlocked)
	if blocked == nil || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(blocked.Message, part) }) {
		f.T.Errorf("DisruptionBlocked is %+v, want a message with %q", blocked, parts)
	}
}

func TestARolloutPassesOverAMachineWhosePodObjects(t *testing.T) {
	for name, end := range map[string]func(*fc.Cluster, *corev1.Pod){
		"until the pod has gone": func(c *fc.Cluster, pod *corev1.Pod) { c.Remove(pod) },
		"until the deadline":     func(c *fc.Cluster, _ *corev1.Pod) { c.Pass(time.Hour) },
	} {
		fc.Test(t, name, func(_ *testing.T, c *fc.Cluster) {
			f := startFleet(c)
			first := slices.MinFunc(f.machines(), func(a, b v1beta1.Machine) int { return strings.Compare(a.Name, b.Name) })
			pod := fc.Make[corev1.Pod]("a/build", `metadata: {annotations: {karpenter.sh/do-not-disrupt: "true"}}, spec: {nodeName: %s}`, first.Name)
			c.Put(pod, fc.Make[v1beta1.FleetConfig]("default", `spec: {disruption: {doNotDisruptTimeout: 65m}}`))
			f.edit("second", "")
			f.boot()
			c.Pass(time.Minute)
			f.want("first second", "True/DoNotDisrupt")
			f.wantBlocked(first.Name, "MachineDeployment/web", "pod a/build")
			c.Writes()
			c.Pass(10 * time.Minute)
			c.WantWrites()

			end(c, pod)
			c.Pass(time.Minute)
			f.boot()
			f.want("second second", "True/Complete")
		})
	}
}

func TestNothingGoesFirstThatCouldNotBeReplaced(t *testing.T) {
	fc.Test(t, "while access is withdrawn", func(_ *testing.T, c *fc.Cluster) {
		var withdrawn atomic.Bool
		c.Remuda.PrependReactor("create", "machines", func(clienttesting.Action) (bool, runtime.Object, error) {
			return withdrawn.Load(), nil, apierrors.NewForbidden(v1beta1.Resource("machines"), "", errors.New("the namespace is not allowed"))
		})
		f := startFleet(c)
		withdrawn.Store(true)
		f.edit("second", "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}")
		c.Pass(time.Hour)
		f.want("first first", "True/CannotCreate")
		f.wantBlocked("the namespace is not allowed")
		withdrawn.Store(false)
		c.Pass(time.Minute)
		f.want("first second", "True/Rolling")
	})
}
