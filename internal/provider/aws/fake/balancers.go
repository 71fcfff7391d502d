package fake

import (
	"net/url"
	"slices"
)

// The fake has a Classic Load Balancer named classic, and a Network Load Balancer named api with the
// target groups by-id and by-ip. Names serve as ARNs.

type targetGroup struct {
	ARN  string `xml:"TargetGroupArn"`
	Type string `xml:"TargetType"`
}

func describeLoadBalancers(form url.Values) (any, *failure) {
	if form.Get("Names.member.1") != "api" {
		return nil, bad("LoadBalancerNotFound", "One or more load balancers not found")
	}
	return struct {
		ARN string `xml:"LoadBalancers>member>LoadBalancerArn"`
	}{"api"}, nil
}

func describeTargetGroups(form url.Values) (any, *failure) {
	groups := slices.DeleteFunc([]targetGroup{{"by-id", "instance"}, {"by-ip", "ip"}}, func(g targetGroup) bool {
		return form.Get("LoadBalancerArn") != "api" && form.Get("Names.member.1") != g.ARN
	})
	if len(groups) == 0 {
		return nil, bad("TargetGroupNotFound", "One or more target groups not found")
	}
	return struct {
		Groups []targetGroup `xml:"TargetGroups>member"`
	}{groups}, nil
}

func (c *Cloud) setTarget(member bool) action {
	return func(form url.Values) (any, *failure) {
		group, target := form.Get("TargetGroupArn"), form.Get("Targets.member.1.Id")
		if i := c.instances.Get(target); (i != nil) != (group == "by-id") || (member && i != nil && i.State != "running") {
			return nil, bad("InvalidTarget", "The following targets are not in a running state, or of another type: '%s'", target)
		}
		c.setMember(group, target, member)
		return nil, nil
	}
}

func (c *Cloud) setClassicMember(member bool) action {
	return func(form url.Values) (any, *failure) {
		id := form.Get("Instances.member.1.InstanceId")
		if form.Get("LoadBalancerName") != "classic" {
			return nil, bad("LoadBalancerNotFound", "There is no ACTIVE Load Balancer of that name")
		}
		if c.instances.Get(id) == nil {
			return nil, bad("InvalidInstance", "The instance '%s' is not valid", id)
		}
		c.setMember("classic", id, member)
		return nil, nil
	}
}

func (c *Cloud) setMember(group, target string, member bool) {
	if delete(c.targets[group], target); member {
		c.targets[group][target] = true
	}
}
