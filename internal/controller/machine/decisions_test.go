package machine

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func TestDrainSortsPods(t *testing.T) {
	started := time.Unix(1e9, 0)
	now := started.Add(time.Minute)
	at := func(t time.Time) *metav1.Time { return &metav1.Time{Time: t} }
	ownedBy := func(kind string) metav1.ObjectMeta {
		return metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{Kind: kind, Controller: new(true)}}}
	}
	toleratesAll := corev1.PodSpec{Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}}
	inGrace := corev1.Pod{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: at(now.Add(time.Second))}}
	overdue := corev1.Pod{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: at(started)}}

	for _, test := range []struct {
		name  string
		pod   corev1.Pod
		ready corev1.ConditionStatus
		want  string
	}{
		{"bare", corev1.Pod{}, corev1.ConditionTrue, "evict"},
		{"replicated, on an unreachable node", corev1.Pod{ObjectMeta: ownedBy("ReplicaSet")}, corev1.ConditionUnknown, "evict"},
		{"DaemonSet", corev1.Pod{ObjectMeta: ownedBy("DaemonSet")}, corev1.ConditionTrue, "daemons"},
		{"mirror", corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{corev1.MirrorPodAnnotationKey: "x"}}}, corev1.ConditionTrue, "stay"},
		{"finished", corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodSucceeded}}, corev1.ConditionTrue, ""},
		{"overdue on a healthy node", overdue, corev1.ConditionTrue, "leaving"},
		{"stopping on an unhealthy node", inGrace, corev1.ConditionFalse, "leaving"},
		{"overdue on an unhealthy node", overdue, corev1.ConditionFalse, "stay"},
		{"stopping on an unreachable node", inGrace, corev1.ConditionUnknown, "stay"},
		{"tolerates the cordon", corev1.Pod{Spec: toleratesAll}, corev1.ConditionTrue, "evict"},
		{"came back through the cordon", corev1.Pod{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: *at(now)}, Spec: toleratesAll}, corev1.ConditionTrue, "returned"},
		{"cannot come back through the taint", corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{CreationTimestamp: *at(now)}, Spec: corev1.PodSpec{Tolerations: []corev1.Toleration{{Key: corev1.TaintNodeUnschedulable}}},
		}, corev1.ConditionTrue, "evict"},
		{"bound just before the cordon", corev1.Pod{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: *at(now)}}, corev1.ConditionTrue, "evict"},
	} {
		node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: test.ready}}}}
		plan := planDrain(node, []corev1.Pod{test.pod}, started, now)
		got := ""
		for name, pods := range map[string][]*corev1.Pod{"evict": plan.evict, "leaving": plan.leaving, "stay": plan.stay, "returned": plan.returned, "daemons": plan.daemons} {
			if len(pods) > 0 {
				got += name
			}
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestNodeSettingsRemoveOnlyWhatTheyAdded(t *testing.T) {
	taint := func(key, value string) corev1.Taint {
		return corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffectNoSchedule}
	}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"theirs": "1"}}, Spec: corev1.NodeSpec{Taints: []corev1.Taint{taint("theirs", "")}}}
	m := &v1beta1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "one"}}
	m.Spec.Node = v1beta1.NodeSettings{
		Labels: map[string]string{"kept": "1", "dropped": "1"}, Annotations: map[string]string{"dropped": "1"},
		Taints: []corev1.Taint{taint("kept", "1"), taint("dropped", "1")}, StartupTaints: []corev1.Taint{taint("startup", "")},
	}
	node, m.Status.NodeKeys = withSettings(node, m)
	m.Spec.Node = v1beta1.NodeSettings{Labels: map[string]string{"kept": "2"}, Taints: []corev1.Taint{taint("kept", "2")}, StartupTaints: m.Spec.Node.StartupTaints}
	node, m.Status.NodeKeys = withSettings(node, m)

	if want := map[string]string{"theirs": "1", "kept": "2", v1beta1.NamespaceLabel: "team"}; !maps.Equal(node.Labels, want) {
		t.Errorf("labels: %v", node.Labels)
	}
	if want := []corev1.Taint{taint("theirs", ""), taint("kept", "2")}; !slices.Equal(node.Spec.Taints, want) {
		t.Errorf("taints: %v", node.Spec.Taints)
	}
	if want := map[string]string{v1beta1.MachineAnnotation: "team/one"}; !maps.Equal(node.Annotations, want) {
		t.Errorf("annotations: %v", node.Annotations)
	}
	again, keys := withSettings(node, m)
	if diff := cmp.Diff(v1beta1.NodeKeys{Labels: []string{"kept"}, Taints: []string{"kept:NoSchedule"}}, keys); diff != "" {
		t.Errorf("the record:\n%s", diff)
	}
	if diff := cmp.Diff(node, again); diff != "" {
		t.Errorf("a second reconcile changed the Node:\n%s", diff)
	}
}

func TestAmongMachinesOfOneSecondTheOneThatActedIsTheOriginal(t *testing.T) {
	born := metav1.Unix(1e9, 0)
	original := &v1beta1.Machine{ObjectMeta: metav1.ObjectMeta{UID: "z", CreationTimestamp: born}, Status: v1beta1.MachineStatus{CreateRequestedAt: &born}}
	twin := &v1beta1.Machine{ObjectMeta: metav1.ObjectMeta{UID: "a", CreationTimestamp: born}}
	older := &v1beta1.Machine{ObjectMeta: metav1.ObjectMeta{UID: "m", CreationTimestamp: metav1.Unix(1e9-1, 0)}}
	if seniority(original, twin) >= 0 || seniority(older, original) >= 0 {
		t.Error("wrong order")
	}
}

func TestAGuestThatReportsOnlyItsNameKeepsItsAddress(t *testing.T) {
	name := corev1.NodeAddress{Type: corev1.NodeInternalDNS, Address: "w-1"}
	first, second := corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: "192.0.2.1"}, corev1.NodeAddress{Type: corev1.NodeInternalIP, Address: "192.0.2.2"}
	p := &scope{machine: &v1beta1.Machine{}, stored: &v1beta1.Machine{}}
	for _, step := range []struct{ reported, want []corev1.NodeAddress }{
		{[]corev1.NodeAddress{name}, []corev1.NodeAddress{name}},
		{[]corev1.NodeAddress{first, name}, []corev1.NodeAddress{first, name}},
		{[]corev1.NodeAddress{name}, []corev1.NodeAddress{first, name}},
		{nil, []corev1.NodeAddress{first, name}},
		{[]corev1.NodeAddress{second}, []corev1.NodeAddress{second}},
	} {
		if p.setInstanceStatus(&cloud.Instance{Addresses: step.reported}); !slices.Equal(p.machine.Status.Addresses, step.want) {
			t.Errorf("after %v, the addresses are %v", step.reported, p.machine.Status.Addresses)
		}
	}
}

func TestLargePodsAreEvictedFirst(t *testing.T) {
	now := time.Now()
	podOf := func(cpu string) *corev1.Pod {
		return &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse(cpu)}}}}}}
	}
	small, large := podOf("100m"), podOf("4")
	goes := func(pod *corev1.Pod, after time.Duration) bool {
		return slices.Contains(largestFirst([]*corev1.Pod{small, large}, now.Add(after)), pod)
	}
	if !goes(large, 0) || goes(small, time.Hour) {
		t.Error("the small pod does not wait for the large one")
	}
	large.DeletionTimestamp, large.DeletionGracePeriodSeconds = &metav1.Time{Time: now.Add(time.Hour)}, new(int64(3600))
	if goes(small, 0) || !goes(small, waveGap) {
		t.Error("the small pod does not wait for just as long as the large one's replacement needs")
	}
}
