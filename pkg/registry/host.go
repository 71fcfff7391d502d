package registry

import (
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/apis/machine/validation"
)

func hostKind() anyKind {
	type host = *v1beta1.Host
	account := func(h host) string { return h.Spec.Account }
	return &kind[host]{
		resource:   "hosts",
		shortNames: []string{"rhost"},
		columns: []column[host]{
			textColumn("Account", "The account whose Machines may claim it.", account),
			textColumn("Addresses", "The addresses of its Node.", func(h host) string { return strings.Join(h.Spec.Addresses, ",") }),
			textColumn("Machine", "The Machine that has claimed it.", func(h host) string { return ptr.Deref(h.Status.Claim, v1beta1.HostClaim{}).Machine }),
		},
		fields:         map[string]func(host) string{"spec.account": account},
		validate:       validation.ValidateHost,
		validateUpdate: validation.ValidateHostUpdate,
		validateStatus: validation.ValidateHostStatusUpdate,
		validateDelete: func(h host) error {
			if h.Status.Claim == nil {
				return nil
			}
			return apierrors.NewForbidden(v1beta1.Resource("hosts"), h.Name,
				fmt.Errorf("the Machine %s has claimed it; set spec.unclaimable, and delete the Machine first", h.Status.Claim.Machine))
		},
	}
}
