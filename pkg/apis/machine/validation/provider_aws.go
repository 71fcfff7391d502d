package validation

import (
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remuda-io/remuda/pkg/apis/machine/v1beta1"
)

var (
	awsTags       = tagRules{maxTags: 44, maxKey: 128, maxValue: 256, reserved: []string{"aws:"}}
	awsDeviceName = newTextFormat(`(/dev/)?(sd|xvd)[b-z][a-z]?`, "a device name such as /dev/sdf")
)

func validateAWS(s *v1beta1.AWSSpec, path *field.Path) field.ErrorList {
	var c checker
	c.required(path.Child("instanceType"), s.InstanceType)
	checkAWSImage(&c, path.Child("ami"), s.AMI)
	checkAWSNetwork(&c, path, s)

	metadata := path.Child("metadataService")
	c.add(oneOf(metadata.Child("authentication"), s.MetadataService.Authentication, "Required", "Optional")...)
	c.between(metadata.Child("hopLimit"), s.MetadataService.HopLimit, 1, 64)
	c.add(oneOf(path.Child("confidentialCompute"), s.ConfidentialCompute, "Disabled", "AMDSEVSNP")...)

	checkAWSVolume(&c, path.Child("rootVolume"), s.RootVolume)
	for i, volume := range s.DataVolumes {
		at := path.Child("dataVolumes").Index(i)
		awsDeviceName.require(&c, at.Child("deviceName"), volume.DeviceName)
		if slices.ContainsFunc(s.DataVolumes[:i], func(v v1beta1.AWSDataVolume) bool { return v.DeviceName == volume.DeviceName }) {
			c.add(field.Duplicate(at.Child("deviceName"), volume.DeviceName))
		}
		if volume.Size == nil {
			c.add(field.Required(at.Child("size"), ""))
		}
		checkAWSVolume(&c, at, volume.AWSVolume)
	}
	checkAWSCapacity(&c, path, s)
	awsTags.check(&c, path.Child("tags"), s.Tags)
	return c.errs
}

func checkAWSImage(c *checker, path *field.Path, ami v1beta1.AWSImage) {
	c.atMostOne(path, "id and filters", ami.ID != "", len(ami.Filters) > 0)
	checkAWSFilters(c, path.Child("filters"), ami.Filters)
	if len(ami.Filters) > 0 && len(ami.Owners) == 0 {
		c.add(field.Required(path.Child("owners"), "anyone can publish an AMI that matches the filters, so say whose to trust, such as self"))
	}
	c.forbid(len(ami.Filters) == 0 && len(ami.Owners) > 0, path.Child("owners"), "needs filters")
}

func checkAWSFilters(c *checker, path *field.Path, filters []v1beta1.AWSFilter) {
	for i, filter := range filters {
		c.required(path.Index(i).Child("name"), filter.Name)
		if len(filter.Values) == 0 {
			c.add(field.Required(path.Index(i).Child("values"), ""))
		}
	}
}

func checkAWSNetwork(c *checker, path *field.Path, s *v1beta1.AWSSpec) {
	c.atMostOne(path.Child("subnet"), "id and filters", s.Subnet.ID != "", len(s.Subnet.Filters) > 0)
	checkAWSFilters(c, path.Child("subnet", "filters"), s.Subnet.Filters)
	for i, group := range s.SecurityGroups {
		at := path.Child("securityGroups").Index(i)
		c.exactlyOne(at, "id and filters", group.ID != "", len(group.Filters) > 0)
		checkAWSFilters(c, at.Child("filters"), group.Filters)
	}
	c.add(oneOf(path.Child("networkInterfaceType"), s.NetworkInterfaceType, "ENA", "EFA")...)
	for i, balancer := range s.LoadBalancers {
		at := path.Child("loadBalancers").Index(i)
		c.required(at.Child("name"), balancer.Name)
		c.required(at.Child("type"), string(balancer.Type))
		c.add(oneOf(at.Child("type"), balancer.Type, v1beta1.AWSClassicLoadBalancer, v1beta1.AWSNetworkLoadBalancer, v1beta1.AWSTargetGroup)...)
	}
}

func checkAWSVolume(c *checker, path *field.Path, v v1beta1.AWSVolume) {
	c.multipleOf(path.Child("size"), v.Size, "1Gi")
	c.add(oneOf(path.Child("type"), v.Type, "gp3", "gp2", "io1", "io2", "st1", "sc1", "standard")...)
	gp3, provisioned := v1beta1.WithDefaults(&v).Type == "gp3", v.Type == "io1" || v.Type == "io2"
	c.between(path.Child("iops"), v.IOPS, 100, math.MaxInt32)
	c.forbid(v.IOPS != 0 && !gp3 && !provisioned, path.Child("iops"), "is only for gp3, io1 and io2")
	if provisioned && v.IOPS == 0 {
		c.add(field.Required(path.Child("iops"), v.Type+" has no default"))
	}
	c.between(path.Child("throughputMiBps"), v.ThroughputMiBps, 125, math.MaxInt32)
	c.forbid(v.ThroughputMiBps != 0 && !gp3, path.Child("throughputMiBps"), "is only for gp3")
	c.forbid(v.KMSKey != "" && v.Encrypted != nil && !*v.Encrypted, path.Child("kmsKey"), "needs an encrypted volume")
}

func checkAWSCapacity(c *checker, path *field.Path, s *v1beta1.AWSSpec) {
	placement := path.Child("placement")
	c.add(oneOf(placement.Child("tenancy"), s.Placement.Tenancy, "default", "dedicated", "host")...)
	c.forbid(s.Placement.HostID != "" && s.Placement.Tenancy != "host", placement.Child("hostID"), "needs the tenancy host")
	c.between(placement.Child("partition"), s.Placement.Partition, 1, 7)
	c.forbid(s.Placement.Partition != 0 && s.Placement.Group == "", placement.Child("partition"), "needs a group")

	c.add(oneOf(path.Child("market"), s.Market, v1beta1.AWSMarketOnDemand, v1beta1.AWSMarketSpot, v1beta1.AWSMarketCapacityBlock)...)
	spot := s.Market == v1beta1.AWSMarketSpot
	c.forbid(spot && s.CapacityReservationID != "", path.Child("capacityReservationID"), "spot instances cannot use a reservation")
	c.forbid(spot && s.Placement.Tenancy == "host", placement.Child("tenancy"), "spot instances cannot run on a Dedicated Host")
	if s.Market == v1beta1.AWSMarketCapacityBlock {
		c.required(path.Child("capacityReservationID"), s.CapacityReservationID)
	}
	hourlyPrice.check(c, path.Child("spot", "maxPrice"), s.Spot.MaxPrice)
	c.add(oneOf(path.Child("spot", "interruptionBehavior"), s.Spot.InterruptionBehavior, "Terminate", "Stop", "Hibernate")...)
}
