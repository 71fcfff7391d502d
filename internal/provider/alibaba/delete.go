package alibaba

import (
	"context"

	ecs "github.com/alibabacloud-go/ecs-20140526/v7/client"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

const codeNoInstance = "InvalidInstanceId.NotFound"

func (r *region) Destroy(ctx context.Context, s server) error {
	_, err := r.ecs().DeleteInstanceWithContext(ctx, &ecs.DeleteInstanceRequest{InstanceId: &s.ID, Force: new(true)}, defaults())
	// ECS rejects this while an instance is new, starting or stopping, and the next step asks again.
	changing := s.State == v1beta1.InstanceStarting || s.State == v1beta1.InstanceUnknown
	if hasCode(err, codeNoInstance, "IncorrectInstanceStatus.Initializing") || (changing && hasCode(err, "IncorrectInstanceStatus")) {
		return nil
	}
	return err
}

// DeleteDependents leaves the load balancers. The disks, the interface and the public address were deleted with the
// instance.
func (r *region) DeleteDependents(ctx context.Context, ref cloud.Ref, _ []server) (bool, error) {
	progress, err := r.LeaveLoadBalancers(ctx, ref)
	return progress.Done, err
}
