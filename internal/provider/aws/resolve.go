package aws

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// resolved is what a config's IDs and filters stand for.
type resolved struct {
	image    types.Image
	subnet   types.Subnet
	groupIDs []string
}

func (r *region) resolve(ctx context.Context, spec *v1beta1.AWSSpec, subnet types.Subnet) (found resolved, err error) {
	found.subnet = subnet
	if found.image, err = r.findImage(ctx, spec.AMI); err != nil {
		return found, err
	}
	found.groupIDs, err = r.findSecurityGroups(ctx, spec.SecurityGroups, aws.ToString(subnet.VpcId))
	return found, err
}

func (r *region) findImage(ctx context.Context, ami v1beta1.AWSImage) (types.Image, error) {
	query := &ec2.DescribeImagesInput{ImageIds: []string{ami.ID}}
	if ami.ID == "" {
		if len(ami.Filters) == 0 || len(ami.Owners) == 0 {
			return types.Image{}, cloud.Errorf(cloud.InvalidConfig, "ami needs an id, or filters and owners")
		}
		query = &ec2.DescribeImagesInput{Owners: ami.Owners, Filters: append(filtersOf(ami.Filters), filter("state", "available"))}
	}
	images, err := lookUp(r.lookups, query, func() ([]types.Image, error) {
		return collect(ctx, ec2.NewDescribeImagesPaginator(r.ec2, query), func(page *ec2.DescribeImagesOutput) []types.Image { return page.Images })
	})
	if err != nil {
		return types.Image{}, err
	}
	if len(images) == 0 {
		return types.Image{}, cloud.Errorf(cloud.InvalidConfig, "ami matches no image in %s", r.name)
	}
	newest := slices.MaxFunc(images, func(a, b types.Image) int {
		return cmp.Or(cmp.Compare(aws.ToString(a.CreationDate), aws.ToString(b.CreationDate)), cmp.Compare(aws.ToString(a.ImageId), aws.ToString(b.ImageId)))
	})
	if newest.State == types.ImageStatePending {
		return types.Image{}, cloud.Errorf(cloud.Transient, "AMI %s is still being created", aws.ToString(newest.ImageId))
	}
	return newest, nil
}

// findSubnets returns at least one, in the order in which a Machine tries them.
func (r *region) findSubnets(ctx context.Context, id cloud.Identity, spec *v1beta1.AWSSpec) ([]types.Subnet, error) {
	filters := filtersOf(spec.Subnet.Filters)
	if spec.Subnet.ID != "" {
		filters = append(filters, filter("subnet-id", spec.Subnet.ID))
	}
	if spec.VPCID != "" {
		filters = append(filters, filter("vpc-id", spec.VPCID))
	}
	if len(filters) == 0 {
		filters = append(filters, filter("default-for-az", "true"))
	}
	if spec.AvailabilityZone != "" {
		filters = append(filters, filter("availability-zone", spec.AvailabilityZone))
	}
	query := &ec2.DescribeSubnetsInput{Filters: filters}
	subnets, err := lookUp(r.lookups, query, func() ([]types.Subnet, error) {
		return collect(ctx, ec2.NewDescribeSubnetsPaginator(r.ec2, query), func(page *ec2.DescribeSubnetsOutput) []types.Subnet { return page.Subnets })
	})
	if err != nil {
		return nil, err
	}
	if len(subnets) == 0 {
		return nil, cloud.Errorf(cloud.InvalidConfig, "subnet matches no subnet in %s", cmp.Or(spec.AvailabilityZone, r.name))
	}
	// A client token is valid only within a zone, so a retry must choose as the first try did. Ranking by
	// the key does that, and spreads machines over the subnets.
	return slices.SortedFunc(slices.Values(subnets), func(a, b types.Subnet) int {
		return cmp.Compare(id.UUID(aws.ToString(b.SubnetId)), id.UUID(aws.ToString(a.SubnetId)))
	}), nil
}

func (r *region) findSecurityGroups(ctx context.Context, groups []v1beta1.AWSResource, vpc string) ([]string, error) {
	var ids []string
	for i, group := range groups {
		if group.ID != "" {
			ids = append(ids, group.ID)
			continue
		}
		query := &ec2.DescribeSecurityGroupsInput{Filters: append(filtersOf(group.Filters), filter("vpc-id", vpc))}
		matches, err := lookUp(r.lookups, query, func() ([]types.SecurityGroup, error) {
			pages := ec2.NewDescribeSecurityGroupsPaginator(r.ec2, query)
			return collect(ctx, pages, func(page *ec2.DescribeSecurityGroupsOutput) []types.SecurityGroup { return page.SecurityGroups })
		})
		if err != nil {
			return nil, err
		}
		if len(matches) == 0 {
			return nil, cloud.Errorf(cloud.InvalidConfig, "securityGroups[%d] matches no group in %s", i, vpc)
		}
		for _, match := range matches {
			ids = append(ids, aws.ToString(match.GroupId))
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), nil
}

func filtersOf(given []v1beta1.AWSFilter) []types.Filter {
	var filters []types.Filter
	for _, f := range given {
		filters = append(filters, filter(f.Name, f.Values...))
	}
	return filters
}
