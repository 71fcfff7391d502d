package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/remuda-io/remuda/internal/cli/move"
	"github.com/remuda-io/remuda/internal/provider/simulated"
	"github.com/remuda-io/remuda/internal/sandbox"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

func TestHandMadeNodesMoveIntoAPoolAndOutAgain(t *testing.T) {
	// So many Nodes without a kubelet would look like an outage to other tests.
	f := harness.Private(t, sandbox.Options{})
	account, other := f.NewAccount("simulated"), f.In(t, f.NewNamespace())
	// They turn quiet a minute after they are made, which would stop the replacement at the end.
	f.ConfigureFleet(v1beta1.FleetConfigSpec{Remediation: v1beta1.RemediationSettings{MaxQuietNodes: new(intstr.FromString("100%"))}})
	var names []string
	for i := range 300 {
		names = append(names, fmt.Sprintf("old-%03d", i))
	}
	f.Must(move.Each(f.Ctx, append(names, "lost"), func(ctx context.Context, name string) error {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"made": "by-hand", corev1.LabelTopologyZone: "b"}}}
		instance := simulated.Instance{Account: account.Name, ID: "none"}
		var err error
		if name != "lost" {
			instance, err = account.Cloud.Plant(ctx, simulated.Instance{Name: name, Size: "small", Zone: "b"}, nil)
		}
		if node.Spec.ProviderID = instance.ProviderID(); name == names[0] {
			node.Labels["rack"], node.Status.NodeInfo.KubeletVersion = "1", "v1.31.4"
			node.Status.Capacity = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("64"), corev1.ResourceMemory: resource.MustParse("1Ti")}
		}
		if err == nil {
			_, err = f.Kube.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
		}
		return err
	}))
	pool := tenantManifest("MachineDeployment", "name: web", "replicas: 0, "+simulatedZones("a", "b")+", "+simulatedTemplate(account.Name, "", ""))
	f.Apply(pool)
	waitRolledOut(f, "web")
	pluginRejects(f, "is in b, and the zone a in a", "adopt", "-l", "made=by-hand", "--into", "web", "--zone", "a")

	other.CreateSet("busy", 0, other.SimulatedSpec())
	start, adopted := time.Now(), make(chan error, 1)
	go func() {
		_, err := f.TryPlugin("adopt", "-l", "made=by-hand", "--into", "web")
		t.Logf("the command took %s", time.Since(start).Round(time.Second))
		adopted <- err
	}()
	f.Kubectl("wait", "md/web", "--for=jsonpath={.status.conditions[?(@.type==\"Blocked\")].reason}="+v1beta1.ReasonMoving, "--timeout=100s")
	other.Scale("busy", 2)
	other.WaitRunning(2)
	t.Logf("the other pool had grown after %s", time.Since(start).Round(time.Second))
	if err := <-adopted; err == nil || !strings.Contains(err.Error(), "lost cannot be adopted") || !strings.Contains(err.Error(), "300 more replicas") {
		t.Fatalf("got %v", err)
	}
	f.WaitObserved()
	if got := machineNames(f.ListMachines()); !slices.Equal(got, names) || f.Kubectl("get", "md/web", "-o", "jsonpath={.spec.replicas}") != "300" {
		t.Fatalf("the pool has %d Machines, or other replicas", len(got))
	}
	f.WaitMachine(names[0], "to show what it is", func(m *v1beta1.Machine) bool {
		drift := meta.FindStatusCondition(m.Status.Conditions, v1beta1.ConditionDrifted)
		return drift != nil && drift.Reason == string(v1beta1.DriftAdopted) && strings.Contains(drift.Message, "Kubernetes 1.31.4, not") && strings.Contains(drift.Message, "64 CPUs, not")
	})

	pluginSays(f, "machinedeployment/web deleted, and 300 Machines released", "release", "web")
	instances, err := account.Cloud.Instances(f.Ctx)
	f.Must(err)
	if len(instances) != len(names) || slices.ContainsFunc(instances, func(i simulated.Instance) bool { return len(i.Tags) > 0 || i.Reboots > 0 }) {
		t.Errorf("there are %d instances, or one has tags or has restarted", len(instances))
	}
	if marks := f.Kubectl("get", "nodes", "-l", "made=by-hand", "-o", "jsonpath={..labels}{..annotations}{..taints}"); strings.Contains(marks, "remuda") {
		t.Errorf("the Nodes have %.300s", marks)
	}

	// What was released can be adopted again, and its drift replaces it once that is asked for.
	f.Apply(strings.Replace(pool, "name: web", "name: next", 1))
	waitRolledOut(f, "next")
	pluginSays(f, "adopts", "adopt", "-l", "rack=1", "--into", "next")
	f.Kubectl("patch", "md/next", "--type=merge", "-p", `{"spec":{"strategy":{"replaceOn":["Adopted"]}}}`)
	f.WaitGone(names[0])
	f.WaitRunning(1)
}
