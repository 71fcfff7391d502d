package registry

import (
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/validation"
)

func machineSetKind() anyKind {
	pool := func(set *v1beta1.MachineSet) (*v1beta1.PoolSpec, *v1beta1.PoolStatus) {
		return &set.Spec.PoolSpec, &set.Status.PoolStatus
	}
	return &kind[*v1beta1.MachineSet]{
		resource:       "machinesets",
		namespaced:     true,
		shortNames:     []string{"rms", "ms"},
		columns:        poolColumns(pool),
		pool:           pool,
		poolLabel:      v1beta1.SetLabel,
		validate:       validation.ValidateMachineSet,
		validateUpdate: validation.ValidateMachineSetUpdate,
	}
}
