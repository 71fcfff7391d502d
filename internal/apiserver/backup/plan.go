package backup

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/remuda-io/remuda/internal/apiserver/store"
	"github.com/remuda-io/remuda/internal/installation"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/registry"
)

// entry is an object with its place in etcd.
type entry struct {
	registry.Object
	kind, path string
}

func (e entry) ref() installation.Ref { return installation.RefTo(e.kind, e) }

// plan is what a restore writes.
type plan struct {
	results []installation.Result
	// deletes make way for puts.
	deletes []store.Object
	puts    []entry
	// uids maps those in the backup to those of the objects that take their places.
	uids map[types.UID]types.UID
}

// planRestore decides between each saved object and the live one of its name. newer says that the backup is more
// recent than etcd's data.
func planRestore(saved []entry, live map[string]entry, newer bool) *plan {
	owners := sets.New[types.UID]()
	for _, object := range live {
		for _, ref := range object.GetOwnerReferences() {
			owners.Insert(ref.UID)
		}
	}
	p := &plan{uids: map[types.UID]types.UID{}}
	for _, object := range slices.SortedStableFunc(slices.Values(saved), func(a, b entry) int { return cmp.Compare(stage(a), stage(b)) }) {
		outcome, why := p.decide(object, live[object.path], newer, owners)
		if outcome == installation.Restored {
			p.puts = append(p.puts, object)
		}
		p.results = append(p.results, installation.Result{Ref: object.ref(), Outcome: outcome, Reason: why})
	}
	return p
}

// stage orders a restore: what Machines name, then each owned object before its owner, so that no pool ever sees
// itself empty.
func stage(e entry) int {
	if e.GetNamespace() == "" {
		return 0
	}
	switch e.Object.(type) {
	case *v1beta1.Machine:
		return 1
	case *v1beta1.MachineSet:
		return 2
	case *v1beta1.MachineDeployment:
		return 3
	}
	return 4
}

func (p *plan) decide(saved, live entry, newer bool, owners sets.Set[types.UID]) (installation.Outcome, string) {
	if profile, ok := saved.Object.(*v1beta1.OperatingSystemProfile); ok && profile.IsBuiltIn() && live.Object != nil {
		return installation.Kept, ""
	}
	switch {
	case live.Object == nil, live.GetUID() == saved.GetUID() && newer:
		return installation.Restored, ""
	case live.GetUID() == saved.GetUID():
		return installation.Kept, ""
	case saved.GetDeletionTimestamp() != nil && !sameKey(saved, live):
		return installation.Skipped, "it was being deleted, and another of its name exists"
	}

	// The live object is a namesake, as when a GitOps tool has applied its manifest to an empty etcd. That has today's
	// defaults, such as a later Kubernetes version, and would have its pool replace every machine.
	if m, ok := live.Object.(*v1beta1.Machine); ok {
		switch {
		case ownsInstance(m) && sameKey(saved, live):
			p.uids[saved.GetUID()] = m.UID
			return installation.Kept, ""
		case ownsInstance(m), m.Spec.ProviderID != "" && m.Spec.ProviderID != saved.Object.(*v1beta1.Machine).Spec.ProviderID:
			return installation.Skipped, fmt.Sprintf("a Machine of this name exists, with another instance (%s)", m.Spec.InstanceName)
		}
	} else if owners.Has(live.GetUID()) && live.GetDeletionTimestamp() == nil {
		// Under another UID it would leave its own dependents to the garbage collector.
		p.uids[saved.GetUID()] = live.GetUID()
		return installation.Restored, ""
	}
	p.deletes = append(p.deletes, store.Object{Path: live.path})
	return installation.Restored, ""
}

func sameKey(a, b entry) bool {
	m, isMachine := a.Object.(*v1beta1.Machine)
	return isMachine && m.Spec.Key == b.Object.(*v1beta1.Machine).Spec.Key
}

// ownsInstance is true of a Machine once it has asked for an instance, or has adopted one.
func ownsInstance(m *v1beta1.Machine) bool {
	return m.Status.CreateRequestedAt != nil || m.Status.ProvisionedAt != nil
}

// encode returns the puts as etcd stores them.
func (p *plan) encode() ([]store.Object, error) {
	var pairs []string
	for saved, live := range p.uids {
		pairs = append(pairs, fmt.Sprintf(`"uid":%q`, saved), fmt.Sprintf(`"uid":%q`, live))
	}
	// The object's own UID, those of its owners and those in its status all have this name.
	uids := strings.NewReplacer(pairs...)
	objects := make([]store.Object, len(p.puts))
	for i, object := range p.puts {
		object.SetResourceVersion("")
		object.GetObjectKind().SetGroupVersionKind(v1beta1.SchemeGroupVersion.WithKind(object.kind))
		text, err := json.Marshal(object.Object)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", object.ref(), err)
		}
		objects[i] = store.Object{Path: object.path, JSON: append([]byte(uids.Replace(string(text))), '\n')}
	}
	return objects, nil
}

// bind ties objects to their namespaces as those are now, and returns the ones that are missing. A quarantined object
// stays as it is, or it would pass to its namespace's new tenant.
func bind(saved []entry, quarantined []types.UID, namespaces map[string]types.UID) []string {
	missing, stays := sets.New[string](), sets.New(quarantined...)
	for _, object := range saved {
		switch uid, exists := namespaces[object.GetNamespace()]; {
		case object.GetNamespace() == "" || stays.Has(object.GetUID()), !exists && object.kind == installation.RecordKind:
		case !exists:
			missing.Insert(object.GetNamespace())
		default:
			meta := metav1.ObjectMeta{Annotations: object.GetAnnotations()}
			metav1.SetMetaDataAnnotation(&meta, v1beta1.NamespaceUIDAnnotation, string(uid))
			object.SetAnnotations(meta.Annotations)
		}
	}
	return sets.List(missing)
}
