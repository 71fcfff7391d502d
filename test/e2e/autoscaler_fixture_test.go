package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/yaml"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/test/harness"
)

const quickScaleDown = "scaleDown: {unneededTime: 1s, delayAfterAdd: 1s}"

// scaling is a fixture for tests of the autoscaler. There is one ClusterAutoscaler, so they are serial,
// and subtests that can share it run in parallel.
type scaling struct{ *harness.Fixture }

func newScaling(t *testing.T) scaling {
	s := scaling{harness.Serial(t)}
	t.Cleanup(func() {
		_ = s.Remuda.MachineV1beta1().ClusterAutoscalers().Delete(s.Ctx, v1beta1.ClusterAutoscalerName, metav1.DeleteOptions{})
	})
	return s
}

func (s scaling) parallel(name string, test func(scaling)) {
	s.T.Run(name, func(t *testing.T) {
		t.Parallel()
		own := s.In(t, s.Namespace)
		test(scaling{own.In(t, own.NewNamespace())})
	})
}

// apply is a server-side apply of one of Remuda's objects. It is much cheaper than kubectl.
func (s scaling) apply(kind, name, spec string) {
	s.T.Helper()
	body, err := yaml.YAMLToJSON(fmt.Appendf(nil, "{apiVersion: machine.remuda.io/v1beta1, kind: %s, metadata: {name: %s}, spec: {%s}}", kind, name, spec))
	s.Must(err)
	namespace := s.Namespace
	if kind == "ClusterAutoscaler" {
		namespace = ""
	}
	_, err = s.Dynamic.Resource(v1beta1.SchemeGroupVersion.WithResource(strings.ToLower(kind)+"s")).Namespace(namespace).
		Patch(s.Ctx, name, types.ApplyPatchType, body, metav1.PatchOptions{FieldManager: "test", Force: new(true)})
	s.Must(err)
}

// configure sets the ClusterAutoscaler, and waits until it is in force.
func (s scaling) configure(spec string) {
	s.T.Helper()
	s.apply("ClusterAutoscaler", v1beta1.ClusterAutoscalerName, spec)
	s.Eventually("the ClusterAutoscaler to be ready", func() error {
		config, err := s.Remuda.MachineV1beta1().ClusterAutoscalers().Get(s.Ctx, v1beta1.ClusterAutoscalerName, metav1.GetOptions{})
		if err == nil && (config.Status.ObservedGeneration != config.Generation || !meta.IsStatusConditionTrue(config.Status.Conditions, v1beta1.ConditionReady)) {
			return fmt.Errorf("its status is %+v", config.Status)
		}
		return err
	})
}

func simulatedTemplate(account, provider, more string) string {
	return fmt.Sprintf("template: {spec: {account: %s, provider: {simulated: {%s}}, %s}}", account, provider, more)
}

func simulatedZones(names ...string) string {
	var zones []string
	for _, name := range names {
		zones = append(zones, fmt.Sprintf("{name: %s, provider: {simulated: {zone: %[1]s}}}", name))
	}
	return "zones: [" + strings.Join(zones, ", ") + "]"
}

// pool creates an empty set or deployment, and a MachineAutoscaler of the same name.
func (s scaling) pool(kind, name, spec, bounds string) {
	s.T.Helper()
	s.apply(kind, name, "replicas: 0, "+spec)
	s.apply("MachineAutoscaler", name, fmt.Sprintf("scaleTargetRef: {kind: %s, name: %s}, %s", kind, name, bounds))
}

func (s scaling) set(name string) *v1beta1.MachineSet {
	s.T.Helper()
	set, err := s.Sets().Get(s.Ctx, name, metav1.GetOptions{})
	s.Must(err)
	return set
}

func (s scaling) waitShape(set string) {
	s.T.Helper()
	s.Eventually("the node template of "+set, func() error { return scalingWant(s.set(set).Status.Shape != nil, true) })
}

// template describes pods that run only on the test's own Nodes.
func (s scaling) template(app, cpu, spec string) corev1.PodTemplateSpec {
	s.T.Helper()
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}}, Spec: corev1.PodSpec{
		NodeSelector: map[string]string{v1beta1.NamespaceLabel: s.Namespace},
		Containers: []corev1.Container{{
			Name: "main", Image: "none", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}},
		}},
	}}
	s.Must(yaml.UnmarshalStrict([]byte("{"+spec+"}"), &template.Spec))
	return template
}

func (s scaling) createPods(count int, template corev1.PodTemplateSpec) {
	s.T.Helper()
	for range count {
		pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		pod.GenerateName = template.Labels["app"] + "-"
		_, err := s.Kube.CoreV1().Pods(s.Namespace).Create(s.Ctx, pod, metav1.CreateOptions{})
		s.Must(err)
	}
}

func (s scaling) createReplicaSet(count int32, template corev1.PodTemplateSpec) {
	s.T.Helper()
	_, err := s.Kube.AppsV1().ReplicaSets(s.Namespace).Create(s.Ctx, &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: template.Labels["app"]},
		Spec:       appsv1.ReplicaSetSpec{Replicas: &count, Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template},
	}, metav1.CreateOptions{})
	s.Must(err)
}

func (s scaling) deletePods(selector string) {
	s.T.Helper()
	s.Must(s.Kube.CoreV1().Pods(s.Namespace).DeleteCollection(s.Ctx, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}, metav1.ListOptions{LabelSelector: selector}))
}

func (s scaling) pods(selector string) (scheduled, pending []corev1.Pod) {
	s.T.Helper()
	list, err := s.Kube.CoreV1().Pods(s.Namespace).List(s.Ctx, metav1.ListOptions{LabelSelector: selector})
	s.Must(err)
	for _, pod := range list.Items {
		if pod.Spec.NodeName == "" {
			pending = append(pending, pod)
		} else if pod.DeletionTimestamp == nil {
			scheduled = append(scheduled, pod)
		}
	}
	return scheduled, pending
}

func (s scaling) waitScheduled(app string, count int) (scheduled []corev1.Pod) {
	s.T.Helper()
	s.Eventually("the pods of "+app+" to be scheduled", func() error {
		scheduled, _ = s.pods("app=" + app)
		return scalingWant(len(scheduled), count)
	})
	return scheduled
}

func (s scaling) events(reason string) []corev1.Event {
	s.T.Helper()
	list, err := s.Kube.CoreV1().Events(s.Namespace).List(s.Ctx, metav1.ListOptions{FieldSelector: "reason=" + reason})
	s.Must(err)
	return list.Items
}

func (s scaling) waitEvent(reason, text string) {
	s.T.Helper()
	s.Eventually(fmt.Sprintf("an event %s that says %q", reason, text), func() error {
		var messages []string
		for _, event := range s.events(reason) {
			if messages = append(messages, event.Message); strings.Contains(event.Message, text) {
				return nil
			}
		}
		return fmt.Errorf("there are only %q", messages)
	})
}

// waitDecided returns once the autoscaler has carried out a decision that knew of all the pods so far. The proof
// is its decision on a later pod, which no machine can hold.
func (s scaling) waitDecided() {
	s.T.Helper()
	app := "probe" + rand.String(5)
	s.createPods(1, s.template(app, "9999", ""))
	s.Eventually("the autoscaler's next decision", func() error {
		return scalingWant(slices.ContainsFunc(s.events("NotTriggerScaleUp"), func(event corev1.Event) bool { return strings.HasPrefix(event.InvolvedObject.Name, app) }), true)
	})
	s.deletePods("app=" + app)
}

func (s scaling) waitBounds(name, conditionType string, status metav1.ConditionStatus, reason string) {
	s.T.Helper()
	s.Eventually(fmt.Sprintf("MachineAutoscaler %s to be %s=%s", name, conditionType, status), func() error {
		bounds, err := s.Remuda.MachineV1beta1().MachineAutoscalers(s.Namespace).Get(s.Ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if c := meta.FindStatusCondition(bounds.Status.Conditions, conditionType); c == nil || c.Status != status || c.Reason != reason {
			return fmt.Errorf("its conditions are %+v", bounds.Status.Conditions)
		}
		return nil
	})
}

func scalingWant[T comparable](got, want T) error {
	if got != want {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}
