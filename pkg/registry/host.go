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
			textColumn("Used By", "The only namespace that can claim it.", func(h host) string { return h.Status.UsedBy }).wide(),
		},
		fields:         map[string]func(host) string{"spec.account": account},
		prepareStatus:  markHostUsed,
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

// markHostUsed also goes by the claim that a write ends, which may be older than the field.
func markHostUsed(host, old *v1beta1.Host) {
	for _, claim := range []*v1beta1.HostClaim{old.Status.Claim, host.Status.Claim} {
		if claim != nil && claim.Started {
			host.Status.UsedBy, _, _ = strings.Cut(claim.Machine, "/")
		}
	}
}
