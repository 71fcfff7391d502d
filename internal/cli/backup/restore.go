package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"

	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

const parallelism = 8

// Outcome is what a restore did with an object.
type Outcome string

const (
	// Restored objects are as in the backup.
	Restored Outcome = "Restored"
	// Kept objects had survived, and are newer than the backup.
	Kept Outcome = "Kept"
	// Skipped objects are not brought back.
	Skipped Outcome = "Skipped"
	// Failed objects could not be restored.
	Failed Outcome = "Failed"
)

// Result is what became of one object.
type Result struct {
	Ref
	Outcome Outcome `json:"outcome"`
	Reason  string  `json:"reason,omitempty"`
}

// Report describes a restore.
type Report struct {
	Summary
	Results []Result `json:"results"`
}

// restoration is one run of Restore.
type restoration struct {
	*Client
	resourceOf map[string]string
	// leftOut are the quarantined objects. Bringing one back would hand it to its namespace's new tenant.
	leftOut sets.Set[types.UID]

	mutex sync.Mutex
	// uids maps those in the backup to those in Remuda's etcd.
	uids map[types.UID]types.UID
}

// Restore sets the hold, and brings a backup's objects back without their owner references. It continues
// past an object that fails, deletes nothing that has an instance, and can be run again.
func (c *Client) Restore(ctx context.Context, from io.Reader) (Report, error) {
	backup, err := readFile(from)
	if err != nil {
		return Report{}, err
	}
	r := &restoration{Client: c, resourceOf: map[string]string{}, leftOut: sets.New(backup.Quarantined...), uids: map[types.UID]types.UID{}}
	if err := r.prepare(ctx, backup); err != nil {
		return Report{}, err
	}
	report := Report{Summary: backup.summary()}
	var failures []error
	for _, stage := range stages(backup.Objects) {
		for _, result := range r.restoreAll(ctx, stage) {
			report.Results = append(report.Results, result)
			if result.Outcome == Failed {
				failures = append(failures, fmt.Errorf("%s: %s", result.Ref, result.Reason))
			}
		}
	}
	if len(failures) > 0 {
		return report, fmt.Errorf("%d objects were not restored; fix the cause and restore again:\n%w", len(failures), errors.Join(failures[:min(len(failures), 10)]...))
	}
	return report, c.Hold(ctx, v1beta1.HoldRestored, installation.MessageRestored+backup.TakenAt.Format(time.RFC3339)+" was restored; look at the preview, then release the hold")
}

// prepare checks all that it can before the first write, and then sets the hold and the installation's ID.
func (r *restoration) prepare(ctx context.Context, backup *file) error {
	resources, err := r.resources()
	if err != nil {
		return err
	}
	for _, resource := range resources {
		r.resourceOf[resource.Kind] = resource.Name
	}
	for _, object := range backup.Objects {
		if r.resourceOf[object.GetKind()] == "" {
			return fmt.Errorf("the server does not know the kind %s: install the release that created the backup, or a later one", object.GetKind())
		}
	}
	state, err := r.State(ctx)
	if err != nil {
		return err
	}
	if state.ID != backup.InstallationID {
		machines, err := r.remuda.MachineV1beta1().Machines("").List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(machines.Items, func(m v1beta1.Machine) bool { return ownsInstance(&m) }); i >= 0 {
			return fmt.Errorf("the backup is of the installation %s, and this one, %s, has instances of its own, such as that of the %s",
				backup.InstallationID, state.ID, refTo(machineKind, &machines.Items[i]))
		}
	}
	hold := installation.HoldData(v1beta1.HoldRestoring, installation.MessageRestoring)
	return r.record(ctx, labels.Merge(hold, labels.Set{installation.IDKey: backup.InstallationID}))
}

// hasInstance is also true of a Machine that only names one, and ownsInstance once it has created or adopted it.
func hasInstance(m *v1beta1.Machine) bool { return m.Spec.ProviderID != "" || ownsInstance(m) }

func ownsInstance(m *v1beta1.Machine) bool {
	return m.Status.CreateRequestedAt != nil || m.Status.ProvisionedAt != nil
}

// stages orders a restore: what Machines name, then each owned object before its owner, so that no
// pool ever sees itself empty.
func stages(objects []*unstructured.Unstructured) [][]*unstructured.Unstructured {
	ordered := make([][]*unstructured.Unstructured, 5)
	for _, object := range objects {
		stage := 4
		switch kind := object.GetKind(); {
		case kind == "MachineClass":
			stage = 1
		case object.GetNamespace() == "":
			stage = 0
		case kind == machineKind:
			stage = 2
		case kind == setKind:
			stage = 3
		}
		ordered[stage] = append(ordered[stage], object)
	}
	return ordered
}

func (r *restoration) restoreAll(ctx context.Context, objects []*unstructured.Unstructured) []Result {
	results := make([]Result, len(objects))
	var group errgroup.Group
	group.SetLimit(parallelism)
	for i, object := range objects {
		group.Go(func() error {
			results[i] = r.restore(ctx, object)
			return nil
		})
	}
	_ = group.Wait() // failures are in the results
	return results
}

func (r *restoration) client(object *unstructured.Unstructured) dynamic.ResourceInterface {
	return r.dynamic.Resource(v1beta1.SchemeGroupVersion.WithResource(r.resourceOf[object.GetKind()])).Namespace(object.GetNamespace())
}
