package autoscaler

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/internal/autoscale/fit"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func TestReplicasShareOnlyWhatIsEqual(t *testing.T) {
	slimmer, cluster := newSlimmer(), fit.NewCluster(fit.Objects{})
	var last *corev1.Pod
	for i, replica := range []struct {
		milliCPU int64
		shares   bool
	}{{500, false}, {500, true}, {2000, false}, {2000, true}, {500, false}} {
		pod := fc.Make[corev1.Pod]("a/web", `metadata: {ownerReferences: [{uid: web, controller: true}]}, spec: {containers: [{name: c, resources: {requests: {cpu: %dm}}}]}`, replica.milliCPU)
		if _, err := slimmer.slim(pod); err != nil {
			t.Fatal(err)
		}
		if shares := last != nil && &pod.Spec.Containers[0] == &last.Spec.Containers[0]; shares != replica.shares {
			t.Errorf("replica %d shares its containers: %v", i, shares)
		}
		if got := cluster.NewPod(pod).Requests.MilliCPU; got != replica.milliCPU {
			t.Errorf("replica %d counts as %dm, want %dm", i, got, replica.milliCPU)
		}
		last = pod
	}
}
