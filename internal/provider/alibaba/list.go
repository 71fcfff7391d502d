package alibaba

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	ecs "github.com/alibabacloud-go/ecs-20140526/v7/client"
	"github.com/alibabacloud-go/tea/dara"

	"github.com/remuda-io/remuda/internal/provider/internal/lifecycle"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// maxTagged is where ECS ends a search by tag, without saying so.
const maxTagged = 1000

var errNotListed = errors.New("the instance exists, but DescribeInstances does not show it yet")

var states = map[string]v1beta1.InstanceState{
	"Pending": v1beta1.InstanceStarting, "Starting": v1beta1.InstanceStarting, "Running": v1beta1.InstanceRunning, "Stopped": v1beta1.InstanceStopped,
}

func (r *region) List(ctx context.Context, only cloud.Filter) ([]cloud.Instance, error) {
	servers, err := r.describe(ctx, tagged(cloud.TagInstallation, only.Installation))
	if len(servers) >= maxTagged {
		servers, err = r.describe(ctx, &ecs.DescribeInstancesRequest{})
	}
	return lifecycle.Instances(servers, only), err
}

func (r *region) Find(ctx context.Context, id cloud.Identity) ([]server, error) {
	return r.describe(ctx, tagged(cloud.TagKey, id.Key))
}

func tagged(key, value string) *ecs.DescribeInstancesRequest {
	return &ecs.DescribeInstancesRequest{Tag: []*ecs.DescribeInstancesRequestTag{{Key: &key, Value: &value}}}
}

func (r *region) Get(ctx context.Context, id string) (*server, error) {
	found, err := r.describe(ctx, &ecs.DescribeInstancesRequest{InstanceIds: new(dara.Stringify([]string{id}))})
	if err != nil {
		return nil, err
	}
	if len(found) > 0 {
		return &found[0], nil
	}
	// That search is eventually consistent, and is also empty for an instance that the key may not see. This read is
	// neither, but it has no tags.
	_, err = r.ecs().DescribeInstanceAttributeWithContext(ctx, &ecs.DescribeInstanceAttributeRequest{InstanceId: &id}, defaults())
	if hasCode(err, codeNoInstance) {
		return nil, nil
	}
	return nil, cmp.Or(err, errNotListed)
}

func (r *region) describe(ctx context.Context, request *ecs.DescribeInstancesRequest) (servers []server, _ error) {
	request.RegionId, request.MaxResults = &r.name, new(int32(100))
	for {
		reply, err := r.ecs().DescribeInstancesWithContext(ctx, request, defaults())
		if err != nil {
			return nil, err
		}
		if get(reply.Body).Instances == nil {
			return nil, errors.New("the reply to DescribeInstances contains no list")
		}
		for _, instance := range reply.Body.Instances.Instance {
			servers = append(servers, r.convert(instance))
		}
		if request.NextToken = reply.Body.NextToken; get(request.NextToken) == "" {
			return servers, nil
		}
	}
}

func (r *region) convert(from *ecs.DescribeInstancesResponseBodyInstancesInstance) server {
	tags := map[string]string{}
	for _, tag := range get(from.Tags).Tag {
		tags[get(tag.TagKey)] = get(tag.TagValue)
	}
	// Only the primary interface counts: a network plugin gives the addresses of the others to pods.
	var internal, external []string
	if own := get(get(from.VpcAttributes).PrivateIpAddress).IpAddress; len(own) > 0 {
		internal = append(internal, get(own[0]))
	}
	for _, nic := range get(from.NetworkInterfaces).NetworkInterface {
		if get(nic.Type) == "Primary" {
			internal = []string{get(nic.PrimaryIpAddress)}
			for _, address := range get(nic.Ipv6Sets).Ipv6Set {
				internal = append(internal, get(address.Ipv6Address))
			}
		}
	}
	for _, address := range append(get(from.PublicIpAddress).IpAddress, get(from.EipAddress).IpAddress) {
		external = append(external, get(address))
	}
	id := get(from.InstanceId)
	return server{Instance: cloud.Instance{
		Identity: cloud.IdentityOf(tags), ID: id, ProviderID: r.name + "." + id, Name: get(from.InstanceName),
		State: cmp.Or(states[get(from.Status)], v1beta1.InstanceUnknown), Addresses: lifecycle.Addresses(internal, external),
		Type: get(from.InstanceType), Region: r.name, Zone: get(from.ZoneId),
		Interrupted: slices.ContainsFunc(get(from.OperationLocks).LockReason, func(lock *ecs.DescribeInstancesResponseBodyInstancesInstanceOperationLocksLockReason) bool {
			return strings.EqualFold(get(lock.LockReason), "Recycling")
		}),
	}}
}
