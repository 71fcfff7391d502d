package alibaba

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"

	ecs "github.com/alibabacloud-go/ecs-20140526/v7/client"

	"github.com/remuda-io/remuda/internal/provider/internal/restapi"
	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
	"github.com/remuda-io/remuda/pkg/cloud"
)

// resolve fills in the IDs of what the config selects.
func (r *region) resolve(ctx context.Context, spec *v1beta1.AlibabaSpec, request *ecs.RunInstancesRequest) error {
	subnet, err := r.vSwitch(ctx, spec)
	if err != nil {
		return err
	}
	request.VSwitchId, request.ZoneId = &subnet.ID, &subnet.Zone
	var groups []string
	for _, selector := range spec.SecurityGroups {
		found, err := r.securityGroups(ctx, subnet.VPC, selector)
		if err != nil {
			return err
		}
		groups = append(groups, found...)
	}
	slices.Sort(groups)
	for _, id := range slices.Compact(groups) {
		request.SecurityGroupIds = append(request.SecurityGroupIds, &id)
	}
	group, err := r.resourceGroup(ctx, spec.ResourceGroup)
	request.ResourceGroupId = optional(group)
	return err
}

type vSwitch struct {
	ID   string `json:"VSwitchId"`
	VPC  string `json:"VpcId"`
	Zone string `json:"ZoneId"`
	Free int    `json:"AvailableIpAddressCount"`
}

func (r *region) vSwitch(ctx context.Context, spec *v1beta1.AlibabaSpec) (vSwitch, error) {
	query := tagQuery(spec.VSwitch.Tags)
	maps.Copy(query, url.Values{
		"RegionId": {r.name}, "VpcId": {spec.VPCID}, "ZoneId": {spec.Zone}, "VSwitchId": {spec.VSwitch.ID}, "VSwitchName": {spec.VSwitch.Name},
	})
	found, err := numberedPages(query, func() ([]vSwitch, int, error) {
		var reply struct {
			TotalCount int
			VSwitches  struct{ VSwitch []vSwitch }
		}
		err := r.vpc.call(ctx, "DescribeVSwitches", query, &reply)
		return reply.VSwitches.VSwitch, reply.TotalCount, err
	})
	if err != nil {
		return vSwitch{}, fmt.Errorf("looking for the vSwitch: %w", err)
	}
	if len(found) == 0 {
		return vSwitch{}, cloud.Errorf(cloud.InvalidConfig, "vSwitch: nothing in %s matches %s", cmp.Or(spec.Zone, r.name), describe(spec.VSwitch))
	}
	return slices.MaxFunc(found, func(a, b vSwitch) int { return cmp.Or(cmp.Compare(a.Free, b.Free), cmp.Compare(a.ID, b.ID)) }), nil
}

func (r *region) securityGroups(ctx context.Context, vpc string, selector v1beta1.AlibabaResource) (ids []string, _ error) {
	if selector.ID != "" {
		return []string{selector.ID}, nil
	}
	request := &ecs.DescribeSecurityGroupsRequest{
		RegionId: &r.name, VpcId: &vpc, SecurityGroupName: optional(selector.Name), MaxResults: new(int32(100)),
		Tag: tagList[ecs.DescribeSecurityGroupsRequestTag](selector.Tags),
	}
	for more := true; more; more = get(request.NextToken) != "" {
		reply, err := r.ecs().DescribeSecurityGroupsWithContext(ctx, request, defaults())
		if err != nil {
			return nil, fmt.Errorf("looking for security groups: %w", err)
		}
		for _, group := range get(get(reply.Body).SecurityGroups).SecurityGroup {
			if selector.Name == "" || selector.Name == get(group.SecurityGroupName) {
				ids = append(ids, get(group.SecurityGroupId))
			}
		}
		request.NextToken = get(reply.Body).NextToken
	}
	if len(ids) == 0 {
		return nil, cloud.Errorf(cloud.InvalidConfig, "securityGroups: nothing in %s matches %s", vpc, describe(selector))
	}
	return ids, nil
}

func (r *region) resourceGroup(ctx context.Context, selector v1beta1.AlibabaResource) (string, error) {
	if selector.Name == "" && len(selector.Tags) == 0 {
		return selector.ID, nil
	}
	type group struct {
		ID                string `json:"Id"`
		Name, DisplayName string
	}
	// The API's own filters on names match parts of them.
	query := tagQuery(selector.Tags)
	all, err := numberedPages(query, func() ([]group, int, error) {
		var reply struct {
			TotalCount     int
			ResourceGroups struct{ ResourceGroup []group }
		}
		err := r.resource.call(ctx, "ListResourceGroups", query, &reply)
		return reply.ResourceGroups.ResourceGroup, reply.TotalCount, err
	})
	if err != nil {
		return "", fmt.Errorf("looking for the resource group: %w", err)
	}
	named := func(g group) bool { return slices.Contains([]string{"", g.Name, g.DisplayName}, selector.Name) }
	found, err := restapi.Only(restapi.Where(all, named), "resourceGroup", describe(selector))
	return found.ID, err
}

// numberedPages sets each page's number in the query that fetch sends.
func numberedPages[T any](query url.Values, fetch func() (items []T, total int, _ error)) (all []T, _ error) {
	query.Set("PageSize", "50")
	for number := 1; ; number++ {
		query.Set("PageNumber", strconv.Itoa(number))
		items, total, err := fetch()
		if all = append(all, items...); err != nil || len(items) == 0 || len(all) >= total {
			return all, err
		}
	}
}

func tagQuery(tags map[string]string) url.Values {
	query := url.Values{}
	for i, key := range slices.Sorted(maps.Keys(tags)) {
		query.Set(fmt.Sprintf("Tag.%d.Key", i+1), key)
		query.Set(fmt.Sprintf("Tag.%d.Value", i+1), tags[key])
	}
	return query
}

func describe(selector v1beta1.AlibabaResource) string {
	return cmp.Or(selector.ID, selector.Name, fmt.Sprint("the tags ", selector.Tags))
}
