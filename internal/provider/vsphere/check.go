package vsphere

import (
	"context"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// Check implements cloud.Checker.
func (v *vCenter) Check(ctx context.Context, ref cloud.Ref) ([]string, error) {
	spec, err := specOf(ref.Config)
	if err == nil {
		_, err = v.resolveSpec(ctx, spec)
	}
	if err != nil {
		return nil, classify(err)
	}
	return []string{"placement", "template", "storage", "network"}, nil
}
