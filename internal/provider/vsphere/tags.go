package vsphere

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/vmware/govmomi/vapi/tags"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func (v *vCenter) checkTags(ctx context.Context, spec *v1beta1.VSphereSpec, _ *resolvedSpec) error {
	for i, id := range spec.TagIDs {
		// The SDK puts the ID into the path as it is.
		if strings.Contains(id, "/") {
			return cloud.Errorf(cloud.InvalidConfig, "provider.vsphere.tagIDs[%d]: a tag's ID has no slash", i)
		}
		err := v.withREST(ctx, func() error {
			_, err := tags.NewManager(v.rest).GetTag(ctx, id)
			if hasStatus(err, http.StatusNotFound) {
				return cloud.Errorf(cloud.InvalidConfig, "provider.vsphere.tagIDs[%d]: there is no tag %s", i, id)
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("looking up tags: %w", err)
		}
	}
	return nil
}

func (v *vCenter) attachTags(ctx context.Context, vm *vm, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	if err := v.withREST(ctx, func() error { return tags.NewManager(v.rest).AttachMultipleTagsToObject(ctx, ids, vm.ref) }); err != nil {
		return fmt.Errorf("attaching tags: %w", err)
	}
	return nil
}
