package opennebula

import (
	"context"
	"encoding/xml"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

func (o *one) act(ctx context.Context, action string, s server) error {
	_, err := o.call(ctx, "one.vm.action", text(action), number(s.Native.ID))
	return err
}

// Destroy implements lifecycle.Client. A VM that is being copied or booted takes no action until that is over.
func (o *one) Destroy(ctx context.Context, s server) error {
	err := o.act(ctx, "terminate-hard", s)
	if hasCode(err, codeNoExists) || hasCode(err, codeWrongState) && s.State == v1beta1.InstanceStarting {
		return nil
	}
	return err
}

// DeleteDependents implements lifecycle.Client. Leases and disks are deleted with the VM, and persistent images are
// only released.
func (o *one) DeleteDependents(context.Context, cloud.Ref, []server) (bool, error) { return true, nil }

// Restart implements lifecycle.Client.
func (o *one) Restart(ctx context.Context, s server) error {
	if s.State == v1beta1.InstanceStopped {
		return o.act(ctx, "resume", s)
	}
	return o.act(ctx, "reboot-hard", s)
}

// Tag implements lifecycle.Client.
func (o *one) Tag(ctx context.Context, ref cloud.Ref, s server) error {
	document, err := xml.Marshal(struct {
		XMLName xml.Name `xml:"TEMPLATE"`
		mark
	}{mark: mark(ref.Identity)})
	if err != nil {
		return err
	}
	const merge = 1
	_, err = o.call(ctx, "one.vm.update", number(s.Native.ID), text(string(document)), number(merge))
	return err
}
