package harness

import (
	"fmt"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const templateProbe = `{"template":{"metadata":{"annotations":{"example.com/probe":"%d"}}}}`

// probes are edits of a spec that take a number, and that decide nothing within the time of a test.
var probes = []struct{ resource, spec string }{
	// Machines are first, so that the others are judged with a cache that has them as they are now.
	{"machines", `{"node":{"annotations":{"example.com/probe":"%d"}}}`},
	{"machinesets", templateProbe},
	{"machinedeployments", templateProbe},
	{"controlplanemachinesets", templateProbe},
	{"machinehealthchecks", `{"nodeStartupTimeout":"1h%ds"}`},
}

var probeCount atomic.Int64

// WaitObserved returns once the controllers have reconciled, anew, each Machine, pool and health check in the
// test's namespace. It gives each a new generation, and waits for the status to show that.
func (f *Fixture) WaitObserved() {
	f.T.Helper()
	for _, probe := range probes {
		client := f.Dynamic.Resource(v1beta1.SchemeGroupVersion.WithResource(probe.resource)).Namespace(f.Namespace)
		list, err := client.List(f.Ctx, metav1.ListOptions{})
		f.Must(err)
		due := map[types.UID]int64{}
		for _, object := range list.Items {
			// A deployment writes the specs of its sets, and decides for them.
			if object.GetDeletionTimestamp() != nil || (probe.resource == "machinesets" && metav1.GetControllerOf(&object) != nil) {
				continue
			}
			patch := fmt.Appendf(nil, `{"spec":`+probe.spec+`}`, probeCount.Add(1))
			edited, err := client.Patch(f.Ctx, object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
			if apierrors.IsNotFound(err) {
				continue
			}
			if f.Must(err); edited.GetGeneration() <= object.GetGeneration() {
				f.T.Fatalf("%s has left the generation of %s at %d", patch, object.GetName(), edited.GetGeneration())
			}
			due[edited.GetUID()] = edited.GetGeneration()
		}
		f.Eventually("the controller of "+probe.resource+" to have looked", func() error {
			list, err := client.List(f.Ctx, metav1.ListOptions{})
			if err != nil {
				return err
			}
			for _, object := range list.Items {
				if observed, _, _ := unstructured.NestedInt64(object.Object, "status", "observedGeneration"); observed < due[object.GetUID()] {
					return fmt.Errorf("%s is at generation %d, and its status at %d", object.GetName(), object.GetGeneration(), observed)
				}
			}
			return nil
		})
	}
}
