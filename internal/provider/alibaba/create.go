package alibaba

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	ecs "github.com/alibabacloud-go/ecs-20140526/v7/client"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// Ensure waits for a new instance to be listed, which is no error.
func (r *region) Ensure(ctx context.Context, ref cloud.Ref, boot cloud.Boot) (cloud.Progress, error) {
	progress, err := r.Driver.Ensure(ctx, ref, boot)
	if errors.Is(err, errNotListed) {
		return cloud.Wait(poll, ref.Resume), nil
	}
	return progress, err
}

func (r *region) Create(ctx context.Context, ref cloud.Ref, boot cloud.Boot) (*server, error) {
	request, err := runRequest(ref, boot)
	if err == nil {
		err = r.resolve(ctx, ref.Config.Alibaba, request)
	}
	if err != nil {
		return nil, rejection(err)
	}
	request.RegionId, request.ClientToken = &r.name, new(ref.UUID("run"))
	reply, err := r.ecs().RunInstancesWithContext(ctx, request, defaults())
	if hasCode(err, "Idempoten") {
		// It had other user data or another vSwitch, or is still under way.
		return nil, fmt.Errorf("waiting for the instance of an earlier request to be listed: %w", err)
	}
	if err != nil {
		return nil, rejection(err)
	}
	ids := get(get(reply.Body).InstanceIdSets).InstanceIdSet
	if len(ids) == 0 {
		return nil, errors.New("the reply to RunInstances contains no instance")
	}
	created := r.convert(&ecs.DescribeInstancesResponseBodyInstancesInstance{
		InstanceId: ids[0], InstanceName: &ref.Name, InstanceType: request.InstanceType, ZoneId: request.ZoneId, Status: new("Pending"),
	})
	return &created, nil
}

func (r *region) Tag(ctx context.Context, ref cloud.Ref, s server) error {
	if ref.Key == "" {
		untag := &ecs.UntagResourcesRequest{RegionId: &r.name, ResourceType: new("instance"), ResourceId: []*string{&s.ID}}
		for _, key := range cloud.TagKeys() {
			untag.TagKey = append(untag.TagKey, &key)
		}
		_, err := r.ecs().UntagResourcesWithContext(ctx, untag, defaults())
		return err
	}
	request := &ecs.TagResourcesRequest{RegionId: &r.name, ResourceType: new("instance"), ResourceId: []*string{&s.ID}}
	request.Tag = tagList[ecs.TagResourcesRequestTag](withIdentity(nil, ref.Identity))
	_, err := r.ecs().TagResourcesWithContext(ctx, request, defaults())
	return err
}

func withIdentity(others map[string]string, id cloud.Identity) map[string]string {
	tags := map[string]string{}
	maps.Copy(tags, others)
	for key, value := range id.Tags() {
		tags[key] = lifecycle.Fit(value, 128)
	}
	return tags
}

// tagList is sorted, because a client token stands for one request with one order of parameters.
func tagList[T any, P interface {
	*T
	SetKey(string) *T
	SetValue(string) *T
}](tags map[string]string) (list []*T) {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, P(P(new(T)).SetKey(key)).SetValue(tags[key]))
	}
	return list
}

func (r *region) Restart(ctx context.Context, s server) (err error) {
	if s.State == v1beta1.InstanceStopped {
		_, err = r.ecs().StartInstanceWithContext(ctx, &ecs.StartInstanceRequest{InstanceId: &s.ID}, defaults())
	} else {
		_, err = r.ecs().RebootInstanceWithContext(ctx, &ecs.RebootInstanceRequest{InstanceId: &s.ID, ForceStop: new(true)}, defaults())
	}
	if kind := cloud.KindOf(err); kind == cloud.NoCapacity || kind == cloud.Quota {
		// Those kinds would promise that no instance is left.
		return &cloud.Error{Kind: cloud.Transient, Err: err}
	}
	return err
}
