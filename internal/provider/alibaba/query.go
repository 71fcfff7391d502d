package alibaba

import (
	"context"
	"encoding/base64"

	ecs "github.com/alibabacloud-go/ecs-20140526/v7/client"

	"github.com/remuda-io/remuda/pkg/cloud"
)

// ConsoleOutput implements cloud.ConsoleReader.
func (r *region) ConsoleOutput(ctx context.Context, ref cloud.Ref) ([]byte, error) {
	s, err := r.Existing(ctx, ref)
	if err != nil {
		return nil, err
	}
	reply, err := r.ecs().GetInstanceConsoleOutputWithContext(ctx, &ecs.GetInstanceConsoleOutputRequest{RegionId: &r.name, InstanceId: &s.ID}, defaults())
	if err != nil {
		return nil, err
	}
	return base64.StdEncoding.DecodeString(get(get(reply.Body).ConsoleOutput))
}

// Check implements cloud.Checker.
func (r *region) Check(ctx context.Context, ref cloud.Ref) ([]string, error) {
	if err := r.resolve(ctx, ref.Config.Alibaba, &ecs.RunInstancesRequest{}); err != nil {
		return nil, rejection(err)
	}
	return []string{"network"}, nil
}
