package hpa

import (
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestAnHPAThatCannotWorkIsReportedOnItsPoolUntilItHasGone(t *testing.T) {
	const (
		ours     = "apiVersion: machine.remuda.io/v1beta1, kind: MachineSet"
		perPool  = "{type: External, external: {metric: {name: m}, target: {type: AverageValue, averageValue: 1}}}"
		ofObject = "{type: Object, object: {metric: {name: m}, target: {type: AverageValue, averageValue: 1}}}"
		perPod   = "{type: External, external: {metric: {name: m}, target: {type: Value, value: 1}}}"
		cpu      = "{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}"
	)
	for name, test := range map[string]struct {
		target, metrics, inactive, owner string
		twice                            bool
		want                             string
	}{
		"average values":       {target: ours, metrics: perPool + "," + ofObject},
		"at zero replicas":     {target: ours, metrics: perPool, inactive: "ScalingDisabled"},
		"Cluster API's set":    {target: "apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineSet", metrics: cpu},
		"another kind of pool": {target: "apiVersion: machine.remuda.io/v1beta1, kind: MachineDeployment", metrics: cpu},
		"CPU beside another":   {target: ours, metrics: perPool + "," + cpu, want: "True/NeedsPods"},
		"no metric":            {target: ours, want: "True/NeedsPods"},
		"a plain value":        {target: ours, metrics: perPod, want: "True/NeedsPods"},
		"no adapter":           {target: ours, metrics: perPool, inactive: "FailedGetExternalMetric", want: "True/MetricUnavailable"},
		"two":                  {target: ours, metrics: perPool, twice: true, want: "True/SeveralHPAs"},
		"a deployment's set":   {target: ours, metrics: perPool, owner: fc.OwnedBy("MachineDeployment", "web"), want: "True/TargetsRevision"},
	} {
		fc.Test(t, name, func(t *testing.T, c *fc.Cluster) {
			hpa := func(name string) fc.Object {
				return fc.Make[autoscalingv2.HorizontalPodAutoscaler]("a/"+name, `spec: {scaleTargetRef: {%s, name: pool}, metrics: [%s]},
					status: {conditions: [{type: ScalingActive, status: "False", reason: %q}]}`, test.target, test.metrics, test.inactive)
			}
			expect := func(want string) {
				t.Helper()
				c.Settle()
				if got := fc.Condition(fc.Get[v1beta1.MachineSet](c, "a/pool").Status.Conditions, v1beta1.ConditionHPAMisconfigured); got != want {
					t.Errorf("the condition is %q, want %q", got, want)
				}
				c.WantIdle()
			}
			hpas := []fc.Object{hpa("first")}
			if test.twice {
				hpas = append(hpas, hpa("second"))
			}
			c.Put(hpas...)
			c.Run(New(c.Env))
			c.Put(fc.Make[v1beta1.MachineSet]("a/pool", "metadata: {%s}", test.owner))
			expect(test.want)
			for _, hpa := range hpas {
				c.Remove(hpa)
			}
			expect("")
		})
	}
}
