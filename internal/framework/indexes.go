package framework

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

// MachineIndex is a way to look Machines up.
type MachineIndex string

// The indexes of the Machine cache.
const (
	// ByAccount takes a CloudAccount's name.
	ByAccount MachineIndex = "account"
	// ByKey takes a spec.key.
	ByKey MachineIndex = "key"
	// ByOwner takes the UID of the controlling owner.
	ByOwner MachineIndex = "owner"
	// ByNodeName takes the name that a Machine's Node has, or will have.
	ByNodeName MachineIndex = "node"
)

// Register adds the informers and indexes on which Env's own methods rely. Call it before the factories start.
func (e *Env) Register() error {
	e.SystemInformers.Core().V1().ConfigMaps().Informer()
	e.KubeInformers.Core().V1().Nodes().Informer()
	// Several controllers read these, and any that watches them may be turned off.
	kinds := e.Informers.Machine().V1beta1()
	kinds.CloudAccounts().Informer()
	kinds.ControlPlaneMachineSets().Informer()
	kinds.FleetConfigs().Informer()
	kinds.MachineClasses().Informer()
	kinds.MachineDeployments().Informer()
	kinds.MachineSets().Informer()
	return errors.Join(
		e.IndexMachines(ByAccount, func(m *v1beta1.Machine) string { return m.Spec.Account }),
		e.IndexMachines(ByKey, func(m *v1beta1.Machine) string { return m.Spec.Key }),
		e.IndexMachines(ByNodeName, NodeName),
		e.IndexMachines(ByOwner, func(m *v1beta1.Machine) string {
			if owner := metav1.GetControllerOfNoCopy(m); owner != nil {
				return string(owner.UID)
			}
			return ""
		}),
	)
}

// IndexMachines adds an index to the Machine cache. Machines with an empty value are left out of it.
func (e *Env) IndexMachines(index MachineIndex, value func(*v1beta1.Machine) string) error {
	return Index(e.Informers.Machine().V1beta1().Machines().Informer(), string(index), value)
}

// Machines looks Machines up in the cache. They must not be changed.
func (e *Env) Machines(index MachineIndex, value string) []*v1beta1.Machine {
	return Lookup[v1beta1.Machine](e.Informers.Machine().V1beta1().Machines().Informer(), string(index), value)
}

// NodeOf returns the cached Node to which a Machine is linked, or nil.
func (e *Env) NodeOf(m *v1beta1.Machine) *corev1.Node {
	if m.Status.NodeRef == nil {
		return nil
	}
	node, err := e.KubeInformers.Core().V1().Nodes().Lister().Get(m.Status.NodeRef.Name)
	if err != nil || node.UID != m.Status.NodeRef.UID {
		return nil
	}
	return node
}

// NodeName returns the name that a Machine's Node has, or will have.
func NodeName(m *v1beta1.Machine) string {
	if m.Status.NodeRef != nil {
		return m.Status.NodeRef.Name
	}
	return m.Spec.InstanceName
}

// Index adds an index to an informer, unless it has one of that name. Objects with an empty value are left out.
func Index[T any](informer cache.SharedIndexInformer, name string, value func(*T) string) error {
	if _, exists := informer.GetIndexer().GetIndexers()[name]; exists {
		return nil
	}
	return informer.AddIndexers(cache.Indexers{name: func(object any) ([]string, error) {
		if indexed := value(object.(*T)); indexed != "" {
			return []string{indexed}, nil
		}
		return nil, nil
	}})
}

// Lookup returns the cached objects with a value in an index.
func Lookup[T any](informer cache.SharedIndexInformer, index, value string) []*T {
	objects, err := informer.GetIndexer().ByIndex(index, value)
	if err != nil {
		panic(err) // the index was never added; answering "none" could make a controller create or delete
	}
	found := make([]*T, len(objects))
	for i, object := range objects {
		found[i] = object.(*T)
	}
	return found
}
