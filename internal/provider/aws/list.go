package aws

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// pageSize is the most that EC2's Describe calls accept.
const pageSize = 1000

var states = map[types.InstanceStateName]v1beta1.InstanceState{
	types.InstanceStateNamePending:      v1beta1.InstanceStarting,
	types.InstanceStateNameRunning:      v1beta1.InstanceRunning,
	types.InstanceStateNameStopping:     v1beta1.InstanceRunning,
	types.InstanceStateNameStopped:      v1beta1.InstanceStopped,
	types.InstanceStateNameShuttingDown: v1beta1.InstanceTerminating,
	types.InstanceStateNameTerminated:   v1beta1.InstanceGone,
}

func (r *region) List(ctx context.Context, only cloud.Filter) ([]cloud.Instance, error) {
	found, err := r.describe(ctx, filter("tag:"+cloud.TagInstallation, only.Installation))
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, isTerminated)
	noticed, err := r.spotNotices(ctx, found)
	if err != nil {
		return nil, err
	}
	instances := make([]cloud.Instance, len(found))
	for i := range found {
		instances[i] = *r.convert(found[i])
		instances[i].Interrupted = instances[i].Interrupted || noticed[instances[i].ID]
	}
	return instances, nil
}

// spotNotices returns the IDs of the instances that EC2 is about to take back.
func (r *region) spotNotices(ctx context.Context, instances []types.Instance) (map[string]bool, error) {
	if !slices.ContainsFunc(instances, func(i types.Instance) bool { return i.InstanceLifecycle == types.InstanceLifecycleTypeSpot }) {
		return nil, nil
	}
	requests, err := r.spotRequests(ctx, filter("status-code", "marked-for-termination", "marked-for-stop", "marked-for-hibernation"))
	if hasCode(err, "UnauthorizedOperation") {
		// The node's own watch still gives notice, so this permission is not worth stopping the account for.
		return nil, nil
	}
	noticed := map[string]bool{}
	for _, request := range requests {
		noticed[aws.ToString(request.InstanceId)] = true
	}
	return noticed, err
}

func (r *region) spotRequests(ctx context.Context, filters ...types.Filter) ([]types.SpotInstanceRequest, error) {
	pages := ec2.NewDescribeSpotInstanceRequestsPaginator(r.ec2, &ec2.DescribeSpotInstanceRequestsInput{Filters: filters, MaxResults: aws.Int32(pageSize)})
	return collect(ctx, pages, func(page *ec2.DescribeSpotInstanceRequestsOutput) []types.SpotInstanceRequest {
		return page.SpotInstanceRequests
	})
}

// describe returns the instances that match, terminated ones too.
func (r *region) describe(ctx context.Context, filters ...types.Filter) ([]types.Instance, error) {
	pages := ec2.NewDescribeInstancesPaginator(r.ec2, &ec2.DescribeInstancesInput{Filters: filters, MaxResults: aws.Int32(pageSize)})
	return collect(ctx, pages, func(page *ec2.DescribeInstancesOutput) (instances []types.Instance) {
		for _, reservation := range page.Reservations {
			instances = append(instances, reservation.Instances...)
		}
		return instances
	})
}

// get returns nil if EC2 does not show the instance, which for a new one proves nothing.
func (r *region) get(ctx context.Context, id string) (*types.Instance, error) {
	found, err := r.describe(ctx, filter("instance-id", id))
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return &found[0], nil
}

// owned returns the live instances that carry the Ref's tags: only the one with its providerID, once it has one.
func (r *region) owned(ctx context.Context, ref cloud.Ref) ([]types.Instance, error) {
	filters := ownerFilters(ref.Identity)
	if ref.ProviderID != "" {
		filters = []types.Filter{filter("instance-id", cmp.Or(instanceID(ref.ProviderID), ref.ProviderID))}
	}
	found, err := r.describe(ctx, filters...)
	return slices.DeleteFunc(found, func(i types.Instance) bool { return isTerminated(i) || !ref.Owns(tagMap(i.Tags)) }), err
}

type paginator[Page, Options any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*Options)) (*Page, error)
}

func collect[Page, Options, Item any](ctx context.Context, pages paginator[Page, Options], items func(*Page) []Item) ([]Item, error) {
	var all []Item
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, items(page)...)
	}
	return all, nil
}

func (r *region) convert(from types.Instance) *cloud.Instance {
	tags, id := tagMap(from.Tags), aws.ToString(from.InstanceId)
	var zone string
	if from.Placement != nil {
		zone = aws.ToString(from.Placement.AvailabilityZone)
	}
	reason, _ := stateReason(from)
	return &cloud.Instance{
		Identity: cloud.IdentityOf(tags), ID: id, ProviderID: "aws:///" + zone + "/" + id, Name: tags["Name"],
		State: stateOf(from), Addresses: addresses(from), Type: string(from.InstanceType), Region: r.name, Zone: zone,
		Interrupted: strings.HasPrefix(reason, "Server.SpotInstance"),
	}
}

func stateOf(instance types.Instance) v1beta1.InstanceState {
	if instance.State == nil {
		return v1beta1.InstanceUnknown
	}
	return cmp.Or(states[instance.State.Name], v1beta1.InstanceUnknown)
}

func isTerminated(instance types.Instance) bool { return stateOf(instance) == v1beta1.InstanceGone }

func stateReason(instance types.Instance) (code, message string) {
	if instance.StateReason == nil {
		return "", ""
	}
	return aws.ToString(instance.StateReason.Code), aws.ToString(instance.StateReason.Message)
}

func addresses(instance types.Instance) []corev1.NodeAddress {
	var all []corev1.NodeAddress
	add := func(kind corev1.NodeAddressType, value *string) {
		if address := (corev1.NodeAddress{Type: kind, Address: aws.ToString(value)}); address.Address != "" && !slices.Contains(all, address) {
			all = append(all, address)
		}
	}
	// EC2 lists interfaces and their addresses in no fixed order, so all after the primary are sorted.
	add(corev1.NodeInternalIP, instance.PrivateIpAddress)
	primary := len(all)
	for _, nic := range instance.NetworkInterfaces {
		add(corev1.NodeInternalIP, nic.PrivateIpAddress)
		// The cloud-controller-manager gives the Node these too, so its kubelet asks for a certificate with them.
		for _, secondary := range nic.PrivateIpAddresses {
			add(corev1.NodeInternalIP, secondary.PrivateIpAddress)
		}
		for _, address := range nic.Ipv6Addresses {
			add(corev1.NodeInternalIP, address.Ipv6Address)
		}
	}
	slices.SortFunc(all[primary:], func(a, b corev1.NodeAddress) int { return strings.Compare(a.Address, b.Address) })
	add(corev1.NodeExternalIP, instance.PublicIpAddress)
	add(corev1.NodeInternalDNS, instance.PrivateDnsName)
	add(corev1.NodeHostName, instance.PrivateDnsName)
	add(corev1.NodeExternalDNS, instance.PublicDnsName)
	return all
}

func filter(name string, values ...string) types.Filter {
	return types.Filter{Name: &name, Values: values}
}

func ownerFilters(id cloud.Identity) []types.Filter {
	return []types.Filter{filter("tag:"+cloud.TagInstallation, id.Installation), filter("tag:"+cloud.TagKey, id.Key)}
}

func tagMap(list []types.Tag) map[string]string {
	tags := make(map[string]string, len(list))
	for _, tag := range list {
		tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return tags
}

// tagList is sorted, because a client token stands for one request with one order of parameters.
func tagList(tags map[string]string) []types.Tag {
	var list []types.Tag
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, types.Tag{Key: &key, Value: aws.String(tags[key])})
	}
	return list
}
