package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/remuda-io/remuda/test/harness"
)

// oldSystem stands in for another manager's controllers. It only records what they would do to instances.
//
// A set creates a machine for each that it lacks, and a machine that is being deleted loses its instance. Both are
// passed over while they have the pause annotation. A machine gets its finalizer back even then, as in Cluster API:
// https://cluster-api.sigs.k8s.io/reference/api/labels-and-annotations
type oldSystem struct {
	f                    *harness.Fixture
	version              schema.GroupVersion
	namespace            string
	setKind, machineKind string
	finalizer, pause     string
	// strays returns the instances that the system would take for its own. It destroys those that have no machine, as
	// Karpenter's garbage collection does.
	strays func(context.Context) ([]string, error)

	client dynamic.Interface
	mu     sync.Mutex
	acts   []string
	passes int
}

// defineKinds serves some kinds, each written as version/Kind, with any content.
func defineKinds(f *harness.Fixture, scope string, kinds ...string) {
	for _, full := range kinds {
		parts := strings.Split(full, "/")
		plural := strings.ToLower(parts[2]) + "s"
		plural = strings.Replace(plural, "classs", "classes", 1)
		f.Apply(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: %[1]s.%[2]s, annotations: {api-approved.kubernetes.io: unapproved}},
  spec: {group: %[2]s, scope: %[5]s, names: {plural: %[1]s, kind: %[4]s},
    versions: [{name: %[3]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
			plural, parts[0], parts[1], parts[2], scope), "--validate=false")
	}
	f.Kubectl("wait", "crd", "--all", "--for=condition=Established")
}

func (s *oldSystem) objects(kind string) dynamic.ResourceInterface {
	return s.client.Resource(s.version.WithResource(strings.ToLower(kind) + "s")).Namespace(s.namespace)
}

func (s *oldSystem) start() {
	config := rest.CopyConfig(s.f.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: "old-controller", Groups: []string{"system:masters"}}
	s.client = dynamic.NewForConfigOrDie(config)
	var running sync.WaitGroup
	running.Go(func() { wait.UntilWithContext(s.f.T.Context(), s.reconcile, 100*time.Millisecond) })
	s.f.T.Cleanup(running.Wait)
}

func (s *oldSystem) reconcile(ctx context.Context) {
	var instances, acts []string
	if s.strays != nil {
		instances, _ = s.strays(ctx) // the next pass tries again
	}
	sets, errSets := s.objects(s.setKind).List(ctx, metav1.ListOptions{})
	machines, errMachines := s.objects(s.machineKind).List(ctx, metav1.ListOptions{})
	if errSets != nil || errMachines != nil {
		return
	}
	paused := func(o unstructured.Unstructured) bool { _, has := o.GetAnnotations()[s.pause]; return has }
	owned := map[string]int64{}
	for _, m := range machines.Items {
		owned[m.GetOwnerReferences()[0].Name]++
		id, _, _ := unstructured.NestedString(m.Object, "status", "providerID")
		instances = slices.DeleteFunc(instances, func(instance string) bool { return instance == id })
		if m.GetDeletionTimestamp() != nil && !paused(m) {
			acts = append(acts, "destroy "+m.GetName())
		} else if len(m.GetFinalizers()) == 0 {
			m.SetFinalizers([]string{s.finalizer})
			_, _ = s.objects(s.machineKind).Update(ctx, &m, metav1.UpdateOptions{}) // the next pass tries again
		}
	}
	for _, instance := range instances {
		acts = append(acts, "destroy "+instance)
	}
	for _, set := range sets.Items {
		if wanted, _, _ := unstructured.NestedInt64(set.Object, "status", "wanted"); owned[set.GetName()] < wanted && !paused(set) {
			m := &unstructured.Unstructured{}
			m.SetGroupVersionKind(s.version.WithKind(s.machineKind))
			m.SetGenerateName(set.GetName() + "-")
			m.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(&set, set.GroupVersionKind())})
			if _, err := s.objects(s.machineKind).Create(ctx, m, metav1.CreateOptions{}); err == nil {
				acts = append(acts, "create in "+set.GetName())
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.acts, s.passes = append(s.acts, acts...), s.passes+1
}

// wantActs waits for the controllers to look, and checks what they have done since the last call.
func (s *oldSystem) wantActs(want ...string) {
	s.f.T.Helper()
	passes := func() int { s.mu.Lock(); defer s.mu.Unlock(); return s.passes }
	begun := passes()
	s.f.Eventually("the old controllers to look", func() error {
		if passes() < begun+2 {
			return fmt.Errorf("they have made %d passes", passes())
		}
		return nil
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := s.acts; !slices.Equal(got, want) {
		s.f.T.Fatalf("the old controllers did %q, want %q", got, want)
	}
	s.acts = nil
}
