package nutanix

import (
	"context"
	"fmt"
	"net/http"

	"k8s.io/utils/ptr"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// object is a part of a VM's document. An update replaces the whole document, so one that went through
// the SDK's types would remove every setting that they lack.
type object = map[string]any

func asObject(value any) object {
	result, _ := value.(object)
	return result
}

// update changes a VM's spec. The version in its metadata makes the write fail if another came between.
func (p *prism) update(ctx context.Context, s server, doing string, change func(spec, resources object)) error {
	var vm struct {
		Metadata object `json:"metadata"`
		Spec     object `json:"spec"`
	}
	if err := p.api.JSON(ctx, http.MethodGet, vmPath(s.ID), nil, &vm); err != nil {
		return fmt.Errorf("%s VM %s: %w", doing, s.Name, err)
	}
	resources := asObject(vm.Spec["resources"])
	if resources == nil || vm.Metadata == nil {
		return fmt.Errorf("%s VM %s: it has no spec yet", doing, s.Name)
	}
	change(vm.Spec, resources)
	if vm.Metadata["categories_mapping"] != nil {
		// Otherwise a category keeps just one of its values.
		vm.Metadata["use_categories_mapping"] = true
		delete(vm.Metadata, "categories")
	}
	if err := p.api.JSON(ctx, http.MethodPut, vmPath(s.ID), vm, nil); err != nil {
		return fmt.Errorf("%s VM %s: %w", doing, s.Name, err)
	}
	return nil
}

// Tag implements lifecycle.Client.
func (p *prism) Tag(ctx context.Context, ref cloud.Ref, s server) error {
	if ref.Owns(s.Tags()) {
		return nil
	}
	if s.Native.Spec == nil {
		return fmt.Errorf("VM %s has no spec yet", s.ID)
	}
	description, err := lifecycle.Marked(ptr.Deref(s.Native.Spec.Description, ""), ref.Identity, maxDescription)
	if err != nil {
		return err
	}
	return p.update(ctx, s, "marking", func(spec, _ object) { spec["description"] = description })
}

// Restart implements lifecycle.Client.
func (p *prism) Restart(ctx context.Context, s server) error {
	if s.State == v1beta1.InstanceStopped {
		return p.update(ctx, s, "starting", func(_, resources object) { resources["power_state"] = "ON" })
	}
	if err := p.api.JSON(ctx, http.MethodPost, vmPath(s.ID)+"/reset", struct{}{}, nil); err != nil {
		return fmt.Errorf("resetting VM %s: %w", s.Name, err)
	}
	return nil
}
