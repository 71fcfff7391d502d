package machine

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	fc "github.com/remuda-io/remuda/test/fakecluster"
)

func apiServer(name, node, ready, spec string) *corev1.Pod {
	return fc.Make[corev1.Pod]("remuda-system/"+name, `metadata: {labels: {app.kubernetes.io/name: remuda-apiserver},
		ownerReferences: [{kind: DaemonSet, name: d, controller: true}]}, spec: {nodeName: %q, %s}, status: {conditions: [{type: Ready, status: %q}]}`, node, spec, ready)
}

func (r *rig) setMembers(nodes ...string) {
	r.Must(installation.Update(r.T.Context(), r.Kube.CoreV1(), func(record *installation.Record) error {
		record.Store = installation.Store{Generation: "g"}
		for _, node := range nodes {
			record.Store.Members = append(record.Store.Members, installation.Member{Name: node, Node: node})
		}
		return nil
	}))
	r.Pass(time.Minute)
}

func TestAMemberLeavesBeforeItsNodeIsDrained(t *testing.T) {
	inRig(t, func(r *rig) {
		const onDisk = "volumes: [{name: store, hostPath: {path: /data}}]"
		r.running("one")
		own := apiServer("own", "one", "True", onDisk)
		r.Put(own, fc.Make[corev1.Node]("new", ""), apiServer("new", "new", "False", onDisk))
		r.setMembers("one")
		r.startDeleting("one")
		waits := func(says string, marked bool) {
			r.T.Helper()
			r.Pass(time.Minute)
			r.wantCondition("one", v1beta1.ConditionDeleting, v1beta1.ReasonStoreGuard, says)
			if r.wantInstances(1); r.node("one").Spec.Unschedulable || (r.node("one").Annotations[v1beta1.LeaveStoreAnnotation] != "") != marked {
				r.T.Errorf("the Node is %+v", r.node("one"))
			}
		}
		waits("until the pod remuda-system/new is ready", false)
		r.Put(apiServer("new", "new", "True", onDisk))
		waits("only copy", true)
		r.setMembers("new", "one")
		waits("has yet to leave", true)
		r.Remove(own)
		r.setMembers("new")
		r.Pass(5 * time.Minute)
		r.wantInstances(0)
	})
}

func TestNoMachineGoesWithDataThatCannotMove(t *testing.T) {
	const onClaim = "volumes: [{name: store, persistentVolumeClaim: {claimName: data}}]"
	const pinned = "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [one]}]}]}}"
	for name, tc := range map[string]struct {
		pod          *corev1.Pod
		volume, says string
	}{
		"a local volume":                {apiServer("p", "one", "True", onClaim), "local: {path: /data}, " + pinned, "has the claim remuda-system/data"},
		"one whose pod was evicted":     {apiServer("p", "", "False", onClaim), pinned, "has the claim"},
		"a local volume elsewhere":      {apiServer("p", "other", "True", onClaim), "hostPath: {path: /data}", ""},
		"an external etcd on this host": {apiServer("p", "other", "True", `containers: [{name: c, args: ["--etcd-servers=https://a:2379,https://one:2379"]}]`), "", "uses the etcd at one"},
		"an external etcd elsewhere":    {apiServer("p", "other", "True", `containers: [{name: c, args: ["--etcd-servers=https://localhost:2379"]}]`), "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(r *rig) {
				r.running("one")
				r.editNode("one", func(node *corev1.Node) { node.Labels = map[string]string{corev1.LabelHostname: "one"} })
				r.Put(fc.Make[corev1.PersistentVolumeClaim]("remuda-system/data", "spec: {volumeName: v}"), fc.Make[corev1.PersistentVolume]("v", "spec: {%s}", tc.volume), tc.pod)
				r.Settle()
				r.startDeleting("one")
				if r.Pass(5 * time.Minute); tc.says == "" {
					r.wantInstances(0)
					return
				}
				r.wantCondition("one", v1beta1.ConditionDeleting, v1beta1.ReasonStoreGuard, tc.says)
				r.wantInstances(1)
			})
		})
	}
}

func TestWhichStoresEndWithTheirNode(t *testing.T) {
	const affinity = `nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: %s, operator: In, values: [%s]}]}]}}`
	for volume, want := range map[string]bool{
		`local: {path: /x}`: true, `hostPath: {path: /x}`: true, `nfs: {server: s, path: /x}`: false,
		fmt.Sprintf(affinity, "topology.example.com/node", "node"): true,
		fmt.Sprintf(affinity, corev1.LabelTopologyZone, "a"):       false,
	} {
		if volumeIsLocal(&fc.Make[corev1.PersistentVolume]("v", "spec: {%s}", volume).Spec, "node") != want {
			t.Errorf("%s: want %t", volume, want)
		}
	}
	pod := apiServer("p", "node", "True", `containers: [{name: a, args: ["--etcd-servers=https://10.0.0.1:2379,https://[::1]:2379"]}]`)
	if got := strings.Join(etcdHosts(pod), " "); got != "10.0.0.1 node" {
		t.Errorf("Remuda's etcd is on %s", got)
	}
}
