package fake

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"path"
	"reflect"
	"slices"
)

// list reads the parameters prefix.1, prefix.2 and so on.
func list(form url.Values, prefix string) (values []string) {
	for n := 1; form.Has(fmt.Sprint(prefix, ".", n)); n++ {
		values = append(values, form.Get(fmt.Sprint(prefix, ".", n)))
	}
	return values
}

// members returns the prefixes of a list of structures, each of which has the given field.
func members(form url.Values, prefix, field string) (prefixes []string) {
	for n := 1; form.Has(fmt.Sprint(prefix, ".", n, ".", field)); n++ {
		prefixes = append(prefixes, fmt.Sprint(prefix, ".", n))
	}
	return prefixes
}

type filterable interface {
	// fields maps the names of filters to the item's values.
	fields() map[string]string
}

func filtered[T filterable](form url.Values, items []T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool {
		fields := item.fields()
		return slices.ContainsFunc(members(form, "Filter", "Name"), func(filter string) bool {
			value, has := fields[form.Get(filter+".Name")]
			return !has || !slices.ContainsFunc(list(form, filter+".Value"), func(pattern string) bool {
				matches, _ := path.Match(pattern, value)
				return matches
			})
		})
	})
}

type image struct {
	ID      string   `xml:"imageId"`
	Name    string   `xml:"name"`
	Owner   string   `xml:"imageOwnerId"`
	Created string   `xml:"creationDate"`
	Root    string   `xml:"rootDeviceName"`
	Devices []device `xml:"blockDeviceMapping>item"`
}

func (i image) fields() map[string]string {
	return map[string]string{"name": i.Name, "state": "available"}
}

// The images bring a second volume, which by their word outlives the instance.
var (
	imageDevices = []device{{Name: "/dev/xvda", Delete: true}, {Name: "/dev/sdb"}}
	images       = []image{
		{Image, "node-2", "111111111111", "2026-02-01T00:00:00.000Z", "/dev/xvda", imageDevices},
		{"ami-0000000000000001", "node-1", "111111111111", "2026-01-01T00:00:00.000Z", "/dev/xvda", imageDevices},
		{"ami-0000000000000bad", "node-3", "666666666666", "2026-03-01T00:00:00.000Z", "/dev/xvda", imageDevices},
	}
)

func describeImages(form url.Values) (any, *failure) {
	ids, owners := list(form, "ImageId"), list(form, "Owner")
	found := slices.DeleteFunc(filtered(form, images), func(i image) bool {
		return (ids != nil && !slices.Contains(ids, i.ID)) || (owners != nil && !slices.Contains(owners, i.Owner))
	})
	if len(found) < len(ids) {
		return nil, bad("InvalidAMIID.NotFound", "The image id '%v' does not exist", ids)
	}
	return struct {
		Items []image `xml:"imagesSet>item"`
	}{found}, nil
}

type subnet struct {
	ID   string `xml:"subnetId"`
	Zone string `xml:"availabilityZone"`
	VPC  string `xml:"vpcId"`
}

func (s subnet) fields() map[string]string {
	return map[string]string{"subnet-id": s.ID, "availability-zone": s.Zone, "vpc-id": s.VPC, "default-for-az": "true", "tag:Name": "private-" + s.Zone}
}

var subnets = []subnet{{"subnet-a", Region + "a", "vpc-1"}, {"subnet-b", Region + "b", "vpc-1"}}

func describeSubnets(form url.Values) (any, *failure) {
	// EC2 promises no order.
	found := filtered(form, subnets)
	rand.Shuffle(len(found), reflect.Swapper(found))
	return struct {
		Items []subnet `xml:"subnetSet>item"`
	}{found}, nil
}

type securityGroup struct {
	ID   string `xml:"groupId"`
	Name string `xml:"groupName"`
	VPC  string `xml:"vpcId"`
}

func (g securityGroup) fields() map[string]string {
	return map[string]string{"group-name": g.Name, "vpc-id": g.VPC}
}

var securityGroups = []securityGroup{{"sg-1", "nodes", "vpc-1"}, {"sg-2", "ingress", "vpc-1"}, {"sg-3", "nodes", "vpc-2"}}

func describeSecurityGroups(form url.Values) (any, *failure) {
	return struct {
		Items []securityGroup `xml:"securityGroupInfo>item"`
	}{filtered(form, securityGroups)}, nil
}

func describeInstanceTypes(form url.Values) (any, *failure) {
	if form.Has("InstanceType.1") && form.Get("InstanceType.1") != "g5g.xlarge" {
		return nil, bad("InvalidInstanceType", "The following supplied instance types do not exist: %v", list(form, "InstanceType"))
	}
	return struct {
		XML string `xml:",innerxml"`
	}{`<instanceTypeSet><item><instanceType>g5g.xlarge</instanceType>
		<vCpuInfo><defaultVCpus>4</defaultVCpus></vCpuInfo><memoryInfo><sizeInMiB>8192</sizeInMiB></memoryInfo>
		<processorInfo><supportedArchitectures><item>arm64</item></supportedArchitectures></processorInfo>
		<gpuInfo><gpus><item><manufacturer>NVIDIA</manufacturer><count>1</count></item></gpus></gpuInfo>
	</item></instanceTypeSet>`}, nil
}
