package controlplane

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/rollout"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// reservation is how long the name of a set that was deleted is left to whoever deleted it. replicas cannot change, so
// they may be about to create it again, as kubectl replace --force does.
const reservation = 15 * time.Second

// vacancy tracks since when the set has been missing.
type vacancy struct {
	occupied bool
	since    time.Time
}

// reservedFor is told whether the set exists, and returns how much longer none may be generated.
func (v *vacancy) reservedFor(exists bool, now time.Time) time.Duration {
	if v.occupied && !exists {
		v.since = now
	}
	v.occupied = exists
	return v.since.Add(reservation).Sub(now)
}

// generate creates an Inactive set once the whole control plane has Machines. It waits for all of them,
// since replicas cannot change, and for the end of a hold, during which a restore may bring the set.
func (r reconciler) generate(ctx context.Context, o *observation) error {
	var machines []*v1beta1.Machine
	for _, m := range o.machines {
		if o.objects[m].Status.NodeRef == nil {
			return nil
		}
		machines = append(machines, o.objects[m])
	}
	if (len(machines) != 3 && len(machines) != 5) || r.env.Installation().Hold != "" {
		return nil
	}
	if node, err := r.unmanagedNode(ctx, o); err != nil || node != "" {
		return err
	}
	_, err := r.env.Remuda.MachineV1beta1().ControlPlaneMachineSets(v1beta1.SystemNamespace).Create(ctx, generated(machines), metav1.CreateOptions{})
	if apierrors.IsInvalid(err) {
		r.env.Recorder.Event(machines[len(machines)-1], corev1.EventTypeWarning, v1beta1.ReasonNoControlPlaneMachineSet, err.Error())
	} else if !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

// generated describes Machines, which are in the order of their creation, after the newest.
func generated(machines []*v1beta1.Machine) *v1beta1.ControlPlaneMachineSet {
	specs := make([]*v1beta1.MachineSpec, len(machines))
	for i, m := range machines {
		specs[i] = m.Spec.DeepCopy()
		specs[i].Zone = cmp.Or(m.Spec.Zone, m.Status.Zone)
		if config, boots := specs[i].Provider.Config().(v1beta1.ImageConfig); boots && m.Spec.OS.BootImage != "" {
			config.SetImage("")
		}
	}
	newest := specs[len(specs)-1]
	template := rollout.ImmutableFields(newest)
	template.ClassName, template.Node = "", newest.Node

	set := &v1beta1.ControlPlaneMachineSet{ObjectMeta: metav1.ObjectMeta{Namespace: v1beta1.SystemNamespace, Name: v1beta1.ControlPlaneMachineSetName}}
	set.Spec.State, set.Spec.Replicas = v1beta1.ControlPlaneInactive, new(int32(len(machines)))
	if set.Spec.Zones = observedZones(specs); set.Spec.Zones != nil {
		shareFields(&template.Provider, set.Spec.Zones)
	}
	set.Spec.Template.Spec = template
	return set
}

// observedZones gives each zone all that it can override, as its newest Machine has it. Machines in one zone, or in an
// unknown one, give none.
func observedZones(specs []*v1beta1.MachineSpec) []v1beta1.Zone {
	var zones []v1beta1.Zone
	newest := specs[len(specs)-1]
	for _, spec := range slices.Backward(specs) {
		zone := v1beta1.Zone{Name: spec.Zone}
		if spec.Account != newest.Account {
			zone.Account = spec.Account
		}
		// Overrides have the names of the fields that they replace, and decoding drops the other fields.
		provider, err := json.Marshal(spec.Provider)
		if zone.Name == "" || err != nil || json.Unmarshal(provider, &zone.Provider) != nil || spec.Provider.Name() != newest.Provider.Name() {
			return nil
		}
		if !slices.ContainsFunc(zones, func(known v1beta1.Zone) bool { return known.Name == zone.Name }) {
			zones = append(zones, zone)
		}
	}
	if len(zones) < 2 {
		return nil
	}
	slices.SortFunc(zones, func(a, b v1beta1.Zone) int { return cmp.Compare(a.Name, b.Name) })
	return zones
}

// shareFields leaves to the template what all zones agree on. What only some zones have is taken out of the template,
// since an override cannot remove a field. All are of one provider.
func shareFields(template *v1beta1.ProviderSpec, zones []v1beta1.Zone) {
	var overrides []reflect.Value
	for i := range zones {
		for _, provider := range reflect.ValueOf(&zones[i].Provider).Elem().Fields() {
			if !provider.IsNil() {
				overrides = append(overrides, provider.Elem())
			}
		}
	}
	for field, first := range overrides[0].Fields() {
		of := func(zone reflect.Value) reflect.Value { return zone.FieldByName(field.Name) }
		switch {
		case !slices.ContainsFunc(overrides, func(zone reflect.Value) bool {
			return !equality.Semantic.DeepEqual(of(zone).Interface(), first.Interface())
		}):
			for _, zone := range overrides {
				of(zone).SetZero()
			}
		case slices.ContainsFunc(overrides, func(zone reflect.Value) bool { return of(zone).IsZero() }):
			of(reflect.ValueOf(template.Config()).Elem()).SetZero()
		}
	}
}
