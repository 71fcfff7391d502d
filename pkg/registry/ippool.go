package registry

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/validation"
)

func ipPoolKind() anyKind {
	type ipPool = *v1beta1.IPPool
	return &kind[ipPool]{
		resource:   "ippools",
		shortNames: []string{"rippool"},
		columns: []column[ipPool]{
			textColumn("Account", "The accounts whose Machines may use it.", func(p ipPool) string { return strings.Join(p.Spec.ServedAccounts(), ",") }),
			textColumn("Subnet", "The network.", func(p ipPool) string { return p.Spec.Subnet }),
			numberColumn("Claimed", "The addresses that are given out.", func(p ipPool) int32 { return p.Status.Claimed }),
			numberColumn("Free", "The addresses that are left.", func(p ipPool) int32 { return p.Status.Free }),
			readyColumn(func(p ipPool) []metav1.Condition { return p.Status.Conditions }),
		},
		validate:       validation.ValidateIPPool,
		validateUpdate: validation.ValidateIPPoolUpdate,
		validateStatus: validation.ValidateIPPoolStatusUpdate,
	}
}

func ipClaimKind() anyKind {
	type claim = *v1beta1.IPClaim
	ipPool, machine := func(c claim) string { return c.Spec.IPPool }, func(c claim) string { return c.Spec.Machine }
	return &kind[claim]{
		resource:   "ipclaims",
		shortNames: []string{"ripclaim"},
		columns: []column[claim]{
			textColumn("IPPool", "The IPPool that gave the address out.", ipPool),
			textColumn("Machine", "The Machine that has the address, or had it last.", machine),
			textColumn("State", "InUse or Freed.", func(c claim) string {
				if c.InUse() {
					return "InUse"
				}
				return "Freed"
			}),
		},
		fields:         map[string]func(claim) string{"spec.ipPool": ipPool, "spec.machine": machine},
		validate:       validation.ValidateIPClaim,
		validateUpdate: validation.ValidateIPClaimUpdate,
	}
}
