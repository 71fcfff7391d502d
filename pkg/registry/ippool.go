package registry

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
			textColumn("Account", "The account whose Machines may use it.", func(p ipPool) string { return p.Spec.Account }),
			textColumn("Subnet", "The network.", func(p ipPool) string { return p.Spec.Subnet }),
			numberColumn("Claimed", "The addresses that are given out.", func(p ipPool) int32 { return int32(len(p.Status.Claims)) }),
			numberColumn("Free", "The addresses that are left.", func(p ipPool) int32 { return p.Status.Free }),
			readyColumn(func(p ipPool) []metav1.Condition { return p.Status.Conditions }),
		},
		validate:       validation.ValidateIPPool,
		validateUpdate: validation.ValidateIPPoolUpdate,
		validateStatus: validation.ValidateIPPoolStatusUpdate,
		// An IPPool that was deleted and created again would give the same addresses out a second time.
		validateDelete: func(p ipPool) error {
			if len(p.Status.Claims) == 0 {
				return nil
			}
			return apierrors.NewForbidden(v1beta1.Resource("ippools"), p.Name,
				fmt.Errorf("%d of its addresses are in use, one by the Machine %s; delete the Machines first", len(p.Status.Claims), p.Status.Claims[0].Machine))
		},
	}
}
